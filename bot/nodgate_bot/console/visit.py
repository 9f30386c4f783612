"""One request to the console: who is asking, in which language, and the ways to answer."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from aiohttp import web
from multidict import MultiDict
from yarl import URL

from nodgate_bot.assembly import Assembly
from nodgate_bot.console import html as console_html
from nodgate_bot.console import protection
from nodgate_bot.console.banners import Banner
from nodgate_bot.words import ENGLISH, Words, languages
from nodgate_engine.access import Action, Principal, may
from nodgate_engine.errors import Forbidden
from nodgate_engine.people import Actor, Person

COOKIE = "nodgate"
_LANGUAGE_COOKIE = "nodgate_language"
_COOKIE_VALUE = re.compile(r"[\w-]{43}", re.ASCII)
_YEAR = 365 * 86400
_LAST_PAGE = 100_000


@dataclass(frozen=True)
class Visitor:
    person: Person
    actor: Actor


class Visit:
    def __init__(self, parts: Assembly, request: web.Request) -> None:
        self.parts, self.request = parts, request
        self.config, self.engine = parts.config, parts.engine
        self.visitor: Visitor | None = None
        self.banners: list[Banner] = []
        self.form: MultiDict[str] = MultiDict()
        self.say = Words(_language(request), self.config.timezone)
        public = URL(self.config.public_url)
        self.https = public.scheme == "https"
        self.root = f"{public.raw_path.rstrip('/')}/console"
        given = request.cookies.get(COOKIE, "")
        self.has_cookie = _COOKIE_VALUE.fullmatch(given) is not None
        self.cookie = given if self.has_cookie else secrets.token_urlsafe(32)
        """Names this browser. It is worth something only once a sign-in has stored its digest."""

    @property
    def me(self) -> Visitor:
        if self.visitor is None:
            raise Forbidden("sign in first")
        return self.visitor

    @property
    def principal(self) -> Principal:
        return Principal(self.me.actor, self.me.person, None)

    @property
    def id(self) -> str:
        return self.request.match_info["id"]

    @property
    def now(self) -> float:
        return self.engine.clock()

    @property
    def csrf(self) -> str:
        return protection.csrf_token(self.cookie)

    @property
    def here(self) -> str:
        """This page's path below `/console`."""
        path = self.request.path
        return path.removeprefix(self.root if path.startswith(self.root) else "/console").rstrip("/")

    @property
    def page_number(self) -> int:
        given = self.request.query.get("page", "")
        return min(int(given), _LAST_PAGE) if re.fullmatch(r"[1-9][0-9]{0,8}", given) else 1

    @property
    def notice(self) -> str:
        """What a redirect asked to say. The address holds only a key, so a link cannot put words on the page."""
        key = f"done.{self.request.query.get('done')}"
        return self.say(key) if key in self.say else ""

    @property
    def other_languages(self) -> list[Words]:
        return [Words(language, None) for language in languages() if language != self.say.language]

    @property
    def client_address(self) -> str:
        forwarded = ",".join(self.request.headers.getall("X-Forwarded-For", ())).split(",")
        address = self.request.remote or ""
        with suppress(ValueError):
            while forwarded and any(ip_address(address) in each for each in self.config.server.trusted_proxies):
                address = str(ip_address(forwarded.pop().strip()))
        return address

    def may(self, action: Action) -> bool:
        return self.visitor is not None and may(self.principal, action)

    def renew_cookie(self) -> str:
        """At sign-in and sign-out, so that a value planted or seen earlier is worth nothing."""
        self.cookie = secrets.token_urlsafe(32)
        return self.cookie

    def url(self, path: str = "", /, **query: object) -> str:
        given = {name: str(value) for name, value in query.items() if value not in (None, "")}
        return str(URL(self.root + path).update_query(given))

    def this_url(self, **changes: object) -> str:
        return self.url(self.here, **{**self.request.query, "done": None, **changes})

    def page(self, template: str, /, *, status: int = 200, **values: Any) -> web.Response:
        html = console_html.render(template, visit=self, say=self.say, url=self.url, **values)
        return web.Response(status=status, text=self.engine.setup.rules.redact(html), content_type="text/html")

    def problem(self, status: int, detail: str = "") -> web.Response:
        # Whether something exists is not told to those who may not see it.
        return self.page("problem.html", status=status, code=status, detail="" if status == 404 else detail)

    def redirect(self, path: str = "", /, **query: object) -> web.Response:
        return web.Response(status=303, headers={"Location": self.url(path, **query)})

    def to_sign_in(self, **query: object) -> web.Response:
        back = self.here if self.request.method != "POST" else self.here.rpartition("/")[0]
        return self.redirect("/sign-in", next=protection.safe_return_path(back), **query)

    def set_cookies(self, response: web.Response) -> None:
        if self.request.method == "POST" and not self.has_cookie:
            return  # another site's form comes without the cookie, and a new one would sign its owner out
        wanted = {COOKIE: self.cookie} | ({_LANGUAGE_COOKIE: self.say.language} if "lang" in self.request.query else {})
        for name, value in wanted.items():
            if self.request.cookies.get(name) != value and "immutable" not in response.headers.get("Cache-Control", ""):
                # Lax, so that a link on a card arrives signed in.
                response.set_cookie(
                    name, value, max_age=_YEAR, path=self.root, secure=self.https, httponly=True, samesite="Lax"
                )


def _language(request: web.Request) -> str:
    chosen = request.query.get("lang") or request.cookies.get(_LANGUAGE_COOKIE)
    wanted = chosen or request.headers.get("Accept-Language", "")
    offered = {language.lower().replace("_", "-"): language for language in languages()}
    for tag in wanted.lower().replace("_", "-").split(","):  # browsers list the favourite first
        exact = tag.partition(";")[0].strip()
        for candidate in (exact, exact.partition("-")[0]):
            if candidate in offered:
                return offered[candidate]
    return ENGLISH
