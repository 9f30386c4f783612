"""WeCom's login pages, and the exchange of their codes."""

import re
import secrets
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from aiohttp import web
from yarl import URL

from ..wire import Json
from .errors import WeComError

if TYPE_CHECKING:
    from .company import Company

CODE_SECONDS = 300
_IN_APP = {"response_type": "code", "scope": "snsapi_base"}
_BY_QR = {"login_type": "CorpApp"}


class Login:
    def __init__(self, company: "Company") -> None:
        self.trusted_domain: str | None = None
        """With its port. WeCom takes no IP address here; on loopback there is nothing else."""
        self.holder: str | None = None
        """Who holds the phone: a userid, `CorpId/userid` from a linked company, or else an outsider."""
        self._company = company
        self._codes: dict[str, tuple[str, float]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/connect/oauth2/authorize", self._in_app), web.get("/wwlogin/sso/login", self._by_qr)]

    def exchange(self, code: str) -> Json:
        who, issued_at = self._codes.pop(code, (None, 0.0))
        if who is None or self._company.now() - issued_at > CODE_SECONDS:
            raise WeComError(40029, "invalid code")
        if who in self._company.users:
            return {"userid": self._company.users[who].userid}
        return {"userid": who} if "/" in who else {"openid": f"o{secrets.token_hex(13)}"}

    async def _in_app(self, request: web.Request) -> web.Response:
        if "wxwork" not in request.headers.get("User-Agent", ""):
            return web.Response(status=403, text="Open this link in WeCom")
        return self._answer(request.query, _IN_APP, lambda who: True)

    async def _by_qr(self, request: web.Request) -> web.Response:
        return self._answer(request.query, _BY_QR, lambda who: self._company.visible_user(who) is not None)

    def _answer(self, query: Mapping[str, str], fixed: dict[str, str], admits: Callable[[str], bool]) -> web.Response:
        company, back = self._company, URL(query.get("redirect_uri", ""))
        wanted = fixed | {"appid": company.corp_id, "agentid": str(company.agent_id)}
        if wrong := [name for name, value in wanted.items() if query.get(name) != value]:
            return web.Response(status=400, text=f"invalid {wrong[0]}")
        if not re.fullmatch(r"[A-Za-z0-9]{0,128}", query.get("state", "")):
            return web.Response(status=400, text="invalid state")
        if back.host_port_subcomponent is None or back.host_port_subcomponent != self.trusted_domain:
            return web.Response(status=400, text="50001 redirect_uri is not on the trusted domain")
        if self.holder is None:
            return web.Response(text="Waiting for a scan")
        if not admits(self.holder):
            return web.Response(status=403, text="This app is not open to you")
        code = secrets.token_urlsafe(32)
        self._codes[code] = (self.holder, company.now())
        location = back.update_query(code=code, state=query.get("state", ""))
        return web.Response(status=302, headers={"Location": str(location)})
