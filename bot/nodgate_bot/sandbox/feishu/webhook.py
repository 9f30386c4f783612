"""Custom bots: a group's webhook, which takes notices and needs no app."""

import hmac
from base64 import b64encode

from nodgate_bot.sandbox.feishu import cards, elements
from nodgate_bot.sandbox.feishu.api import BAD_REQUEST, Endpoint, Request
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Message, Tenant
from nodgate_bot.sandbox.server import Answer, Json

MAX_BYTES = 20_000
SIGNATURE_SECONDS = 3600
_RATES = ((5, 1), (100, 60))


def sign(timestamp: str, secret: str) -> str:
    return b64encode(hmac.digest(f"{timestamp}\n{secret}".encode(), b"", "sha256")).decode()


def post(tenant: Tenant, request: Request) -> Answer:
    """Refusals come with HTTP 200, as users report."""
    try:
        _deliver(tenant, request)
    except FeishuError as error:
        return Answer({"code": error.code, "msg": str(error), "data": {}})
    return Answer({"StatusCode": 0, "StatusMessage": "success", "code": 0, "msg": "success", "data": {}})


def _deliver(tenant: Tenant, request: Request) -> None:
    hook = tenant.webhooks.get(request.path["hook_id"])
    if hook is None:
        raise FeishuError(19001, "param invalid: incoming webhook access token invalid")
    if len(request.raw) > MAX_BYTES or request.content_type != "application/json":
        raise FeishuError(BAD_REQUEST, "Bad Request")
    if not hook.allows_our_address:
        raise FeishuError(19022, "Ip Not Allowed")
    if hook.secret and not _is_signed(request.body, hook.secret, tenant.now()):
        raise FeishuError(19021, "sign match fail or timestamp is not within one hour from current time")
    content = _content(tenant, request.body)
    message = Message(tenant.new_id("om_"), hook.name, "", request.body["msg_type"], content, tenant.now())
    if hook.keyword and hook.keyword not in message.text:
        raise FeishuError(19024, "Key Words Not Found")
    if any(tenant.wait_for_room(f"webhook {hook.name}", *rate) for rate in _RATES):
        raise FeishuError(11232, "frequency limited")
    hook.messages.append(message)


def _is_signed(body: Json, secret: str, now: float) -> bool:
    timestamp = str(body.get("timestamp"))
    is_fresh = timestamp.isdecimal() and abs(now - int(timestamp)) <= SIGNATURE_SECONDS
    return is_fresh and body.get("sign") == sign(timestamp, secret)


def _content(tenant: Tenant, body: Json) -> Json:
    match body:
        case {"msg_type": "text", "content": {"text": str(text)}} if text:
            return {"text": text}
        case {"msg_type": "interactive", "card": dict(given)}:
            card = cards.checked(tenant, given)
            behaviors = [each["type"] for element in elements.walk(card) for each in element.get("behaviors", ())]
            if "callback" not in behaviors and not elements.tagged(card, "form"):
                return card
    raise FeishuError(BAD_REQUEST, "Bad Request")


ENDPOINTS = [Endpoint("webhook", "POST", "bot/v2/hook/{hook_id}", post, access="open")]
