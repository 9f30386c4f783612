"""A small browser for the console: it keeps cookies, adds the CSRF token and follows no redirect."""

import html
import re
from dataclasses import dataclass
from typing import Any

from nodgate_bot.console.protection import csrf_token
from tests.support.rig import PASSWORD

__all__ = ["PASSWORD", "Browser", "anonymous", "signed_in"]


@dataclass
class Answer:
    status: int
    text: str
    headers: Any

    @property
    def location(self):
        return self.headers.get("Location")

    @property
    def words(self):
        """The text without its markup."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.text)).split())


class Browser:
    def __init__(self, rig, headers=None):
        self.rig, self.headers, self.cookies = rig, headers or {}, {}

    @property
    def cookie(self):
        return self.cookies.get("nodgate")

    async def get(self, path="", /, *, headers=None):
        return await self.send("GET", path, headers=headers)

    async def post(self, path, fields=(), /, **more):
        """A list as a value repeats the field. Give `csrf` to send another token."""
        fields = dict(fields) | more
        if "csrf" not in fields:
            fields["csrf"] = await self.csrf()
        pairs = [
            (name, str(each)) for name, value in fields.items() for each in (value if type(value) is list else [value])
        ]
        return await self.send("POST", path, data=pairs)

    async def csrf(self):
        if not self.cookie:
            await self.get("/sign-in?again=1")
        return csrf_token(self.cookie)

    async def send(self, method, path, *, data=None, headers=None):
        cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        headers = self.headers | (cookies if self.cookies else {}) | (headers or {})
        url = f"{self.rig.url}/console{path}"
        async with self.rig.http.request(method, url, data=data, headers=headers, allow_redirects=False) as response:
            self.cookies |= {name: morsel.value for name, morsel in response.cookies.items()}
            return Answer(response.status, await response.text(), response.headers)


def anonymous(rig, headers=None):
    return Browser(rig, headers)


async def signed_in(rig, name, headers=None):
    browser = Browser(rig, headers)
    answer = await browser.post("/sign-in", name=name, password=PASSWORD)
    assert answer.status == 303, answer.words
    return browser
