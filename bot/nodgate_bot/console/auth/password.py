"""Signing in with a name and a password."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from nodgate_bot import passwords
from nodgate_bot.config import Config
from nodgate_bot.console import protection
from nodgate_bot.console.auth import login
from nodgate_bot.console.auth.choices import sign_in_page
from nodgate_bot.console.visit import Visit
from nodgate_engine.access import GATEWAY
from nodgate_engine.records import TooManyTries

_LONGEST_NAME = 100
# Each check takes 64 MiB and a core.
_CHECKERS = ThreadPoolExecutor(max_workers=2, thread_name_prefix="argon2")


async def sign_in(visit: Visit) -> web.Response:
    """Check a name and a password. Each try is counted before the check, and given back if it was right."""
    config = visit.config
    name = _as_listed(config, visit.form.get("name", "").strip()[: _LONGEST_NAME + 1])
    password = visit.form.get("password", "")
    person = name if name in config.people else None
    try:
        counters = await visit.engine.sign_in.count_password_try(
            GATEWAY, login.session_check(config), name, visit.client_address
        )
    except TooManyTries as limit:
        await login.note_failure(visit, "password", "too-many", person)
        response = sign_in_page(visit, visit.form, "too-many", status=429)
        response.headers["Retry-After"] = str(math.ceil(limit.wait))
        return response
    if not await _is_right_password(config, name, password):
        await login.note_failure(visit, "password", "wrong-password", person)
        return sign_in_page(visit, visit.form, "wrong-password", status=401)
    await visit.engine.sign_in.refund_password_try(GATEWAY, counters)
    return_path = protection.safe_return_path(visit.form.get("next", ""))
    try:
        return await login.start_session(visit, name, "password", return_path, authenticated_at=visit.now)
    except login.SignInRefused as refusal:
        await login.note_failure(visit, "password", refusal.reason, person)
        return sign_in_page(visit, visit.form, refusal.reason, status=403)


def _as_listed(config: Config, typed: str) -> str:
    """A phone's keyboard may change the case of a name."""
    alike = [name for name in config.people if name.casefold() == typed.casefold()]
    return alike[0] if len(alike) == 1 else typed


async def _is_right_password(config: Config, name: str, password: str) -> bool:
    hashes = {key: each.password_hash.get_secret_value() for key, each in config.people.items() if each.password_hash}
    if not hashes or len(password) > passwords.LONGEST:
        return False
    # An unknown name costs as much as a known one, so the time taken does not tell them apart.
    checked = hashes.get(name) or next(iter(hashes.values()))
    matches = await asyncio.get_running_loop().run_in_executor(_CHECKERS, passwords.matches, checked, password)
    return matches and name in hashes
