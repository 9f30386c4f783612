"""Signing in to a web page with Feishu. One address serves both `accounts.` and `open.`."""

import hashlib
import re
from base64 import urlsafe_b64encode
from dataclasses import dataclass

from yarl import URL

from nodgate_bot.sandbox.feishu.api import Endpoint, Request
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Tenant, User
from nodgate_bot.sandbox.server import Answer, Json

CODE_SECONDS = 300
TOKEN_SECONDS = 7200
TOKEN_LENGTH = 4096
_VERIFIER = re.compile(r"[A-Za-z0-9._~-]{43,128}")


@dataclass
class _Code:
    user: User
    asked: dict[str, str]
    """The query that it answers."""
    issued_at: float
    used: bool = False


class Login:
    def __init__(self) -> None:
        self.holder: str | None = None
        """The open id of whoever is at the browser. With none, the sign-in is declined."""
        self.redirect_urls: set[str] = set()
        """Those that the admin has registered."""
        self._codes: dict[str, _Code] = {}
        self._tokens: dict[str, tuple[User, float]] = {}

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("authorize", "GET", "authen/v1/authorize", self._authorize, access="open"),
            Endpoint("user_token", "POST", "authen/v2/oauth/token", self._redeem, access="open"),
            Endpoint("user_info", "GET", "authen/v1/user_info", self._user_info, access="open"),
        ]

    def _authorize(self, tenant: Tenant, request: Request) -> Answer:
        query = request.query
        if query.get("client_id") != tenant.app_id or query.get("response_type") != "code":
            raise FeishuError(20028, "client_id or response_type is invalid")
        if query.get("redirect_uri") not in self.redirect_urls:
            raise FeishuError(20029, "redirect_uri is not registered")
        back = {"state": query["state"]} if "state" in query else {}
        if self.holder is None:
            back["error"] = "access_denied"
        else:
            back["code"] = tenant.new_id("code")
            self._codes[back["code"]] = _Code(tenant.users[self.holder], query, tenant.now())
        return Answer("", 302, {"Location": str(URL(query["redirect_uri"]).update_query(back))})

    def _redeem(self, tenant: Tenant, request: Request) -> Answer:
        try:
            user = self._spend(tenant, request)
        except FeishuError as error:  # this one endpoint words its errors as OAuth does
            return Answer({"code": error.code, "error": "invalid_grant", "error_description": str(error)}, 400)
        token = tenant.new_id("eyJ").ljust(TOKEN_LENGTH, "x")
        self._tokens[token] = (user, tenant.now() + TOKEN_SECONDS)
        return Answer({"code": 0, "access_token": token, "expires_in": TOKEN_SECONDS, "token_type": "Bearer"})

    def _spend(self, tenant: Tenant, request: Request) -> User:
        body = request.body
        if request.content_type != "application/json" or body.get("grant_type") != "authorization_code":
            raise FeishuError(20063, "the body must be JSON, with the grant type authorization_code")
        if (body.get("client_id"), body.get("client_secret")) != (tenant.app_id, tenant.app_secret):
            raise FeishuError(20002, "wrong client id or secret")
        code = self._codes.get(str(body.get("code")))
        if code is None:
            raise FeishuError(20003, "no such code")
        if code.used:
            raise FeishuError(20065, "the code was used")
        code.used = True
        if tenant.now() - code.issued_at > CODE_SECONDS:
            raise FeishuError(20004, "the code has expired")
        if body.get("redirect_uri") != code.asked["redirect_uri"]:
            raise FeishuError(20071, "another redirect_uri was authorized")
        if not _proves(str(body.get("code_verifier")), code.asked):
            raise FeishuError(20049, "the verifier does not fit the challenge")
        if not code.user.available:
            raise FeishuError(20010, "this person may not use the app")
        return code.user

    def _user_info(self, tenant: Tenant, request: Request) -> Json:
        user, ends = self._tokens.get(request.token, (None, 0.0))
        if user is None or ends <= tenant.now():
            raise FeishuError(20005, "the user access token is invalid", 200)
        return {name: getattr(user, name) for name in ("open_id", "union_id", "tenant_key", "name", "email")}


def _proves(verifier: str, asked: dict[str, str]) -> bool:
    if "code_challenge" not in asked:
        return True
    if not _VERIFIER.fullmatch(verifier):
        return False
    if asked.get("code_challenge_method", "plain") == "S256":
        verifier = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    return verifier == asked["code_challenge"]
