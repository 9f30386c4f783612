"""Signs the visitor in to the real console as whoever they picked, so that they need no password."""

import secrets

import aiohttp
from argon2 import PasswordHasher

from nodgate_bot.console.protection import csrf_token
from nodgate_bot.console.visit import COOKIE
from nodgate_engine.errors import Unavailable


def password_hash(password: str) -> str:
    # Cheap, as the password is random and lives only as long as the demo.
    return PasswordHasher(time_cost=1, memory_cost=64, parallelism=1).hash(password)


async def cookie_for(console_url: str, name: str, password: str) -> str:
    stranger = secrets.token_urlsafe(32)
    form = {"name": name, "password": password, "csrf": csrf_token(stranger)}
    async with (
        aiohttp.ClientSession(headers={"Cookie": f"{COOKIE}={stranger}"}) as session,
        session.post(f"{console_url}/sign-in", data=form, allow_redirects=False) as response,
    ):
        if COOKIE not in response.cookies:
            raise Unavailable("the console refused the sign-in; try again in a minute")
        return response.cookies[COOKIE].value
