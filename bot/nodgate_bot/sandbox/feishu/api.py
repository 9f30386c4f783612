"""What every call to Feishu's API goes through: the token, the app's state, scopes and rates."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from nodgate_bot.sandbox.feishu.tenant import FeishuError, Tenant, Upload
from nodgate_bot.sandbox.server import Answer, Json, json_object

TOKEN_SECONDS = 7200
RENEWAL_SECONDS = 1800
BAD_REQUEST = 9499
TOO_OFTEN = 99991400
_RATES = ((50, 1), (1000, 60))


@dataclass
class Request:
    path: dict[str, str]
    """The values of the `{names}` in the endpoint's path."""
    query: dict[str, str]
    token: str = ""
    content_type: str = ""
    raw: bytes = b""
    form: dict[str, str | Upload] = field(default_factory=dict)

    @cached_property
    def body(self) -> Json:
        return json_object(self.raw) or {}

    @property
    def arguments(self) -> Json:
        return self.form | self.body | self.query | self.path


@dataclass(frozen=True)
class Endpoint:
    name: str
    """As in `calls_to` and `faults.add`."""
    verb: str
    path: str
    """After `/open-apis/`, unless it starts with a slash."""
    handle: Callable[[Tenant, Request], Json | Answer]
    """Returns the reply's `data` or a whole answer, or raises FeishuError."""
    scope: str | None = None
    access: Literal["tenant token", "open"] = "tenant token"

    def match(self, verb: str, path: str) -> dict[str, str] | None:
        whole = self.path if self.path.startswith("/") else f"/open-apis/{self.path}"
        found = verb == self.verb and re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", whole), path)
        return found.groupdict() if found else None


def call(tenant: Tenant, endpoint: Endpoint, request: Request) -> Answer:
    try:
        if endpoint.access == "tenant token":
            _admit(tenant, endpoint, request)
            _require_json(request)
        result = endpoint.handle(tenant, request)
    except FeishuError as error:
        return error.answer()
    return result if isinstance(result, Answer) else Answer({"code": 0, "msg": "success", "data": result})


def page(request: Request, items: list[Json], *, default: int, most: int, short_by: int = 0) -> Json:
    """The part of a list that `page_size` and `page_token` ask for."""
    size = request.query.get("page_size", str(default))
    start = request.query.get("page_token", "").removeprefix("page-") or "0"
    if not (size.isdecimal() and 0 < int(size) <= most and start.isdecimal()):
        raise FeishuError(99992402, "field validation failed: page_size or page_token")
    end = int(start) + max(int(size) - short_by, 1)
    found = {"items": items[int(start) : end], "has_more": end < len(items)}
    return found | ({"page_token": f"page-{end}"} if end < len(items) else {})


def grant_token(tenant: Tenant, request: Request) -> Answer:
    """Unlike other calls, it needs no Content-Type: Feishu's own SDK sends none."""
    check_credentials(tenant, request.body.get("app_id"), request.body.get("app_secret"))
    now = tenant.now()
    token = next((each for each, ends in tenant.tokens.items() if ends - now >= RENEWAL_SECONDS), None)
    if token is None:
        token = tenant.new_id("t-")
        tenant.tokens[token] = now + TOKEN_SECONDS
    return Answer({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": round(tenant.tokens[token] - now)})


def check_credentials(tenant: Tenant, app_id: object, secret: object) -> None:
    if app_id != tenant.app_id or not secret:
        raise FeishuError(10003, "invalid param", 200)
    if secret != tenant.app_secret:
        raise FeishuError(10014, "app secret invalid", 200)


def too_often(wait: float) -> FeishuError:
    headers = {"x-ogw-ratelimit-reset": str(math.ceil(wait))}
    return FeishuError(TOO_OFTEN, "request trigger frequency limit", 429, headers)


def _admit(tenant: Tenant, endpoint: Endpoint, request: Request) -> None:
    if not request.token:
        raise FeishuError(99991661, "Missing access token for authorization")
    if tenant.tokens.get(request.token, 0) <= tenant.now():
        raise FeishuError(99991663, "Invalid access token for authorization")
    if not tenant.app_enabled:
        raise FeishuError(99991662, "app is not in use")
    if not tenant.allows_our_address:
        raise FeishuError(99991401, "ip 127.0.0.1 is denied by app setting")
    if endpoint.scope:
        tenant.require_scope(endpoint.scope)
    for limit, seconds in _RATES:
        if wait := tenant.wait_for_room(endpoint.name, limit, seconds):
            raise too_often(wait)
    if tenant.calls_left == 0:
        raise FeishuError(99991403, "This month's API call quota has been exceeded", 429)
    if tenant.calls_left:
        tenant.calls_left -= 1


def _require_json(request: Request) -> None:
    if request.raw and (request.content_type != "application/json" or json_object(request.raw) is None):
        raise FeishuError(BAD_REQUEST, "Bad Request: the body must be a JSON object")


ENDPOINTS = [Endpoint("token", "POST", "auth/v3/tenant_access_token/internal", grant_token, access="open")]
