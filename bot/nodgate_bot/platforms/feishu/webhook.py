"""The formats of messages that a workflow sends to Feishu: to a group's custom bot, or to the app's API.

Feishu reports errors in the body, sometimes inside a 200. A custom bot takes 20 KB, and may want a signature.
"""

import hmac
import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nodgate_bot.config.settings import ConnectorSettings
from nodgate_bot.connectors.formats import JSON, Draft, Format, Payload
from nodgate_bot.platforms.feishu import escaping
from nodgate_bot.platforms.feishu.client import STILL_SENDING, Busy, RateLimited, Refused, failure_in
from nodgate_bot.platforms.text import split, utf8_length
from nodgate_engine import slots
from nodgate_engine.calls import Reply
from nodgate_engine.errors import StepError
from nodgate_engine.values import dump_json, parse_json

BAD_BODY = 9499
_BUSY = 11232
_BAD_ID = 19001
_BAD_SIGNATURE = 19021
_ADDRESS_NOT_ALLOWED = 19022
_KEYWORD_MISSING = 19024
_FIXES: dict[object, str] = {
    _BAD_ID: "copy the custom bot's present address into the connector's `url`",
    _BAD_SIGNATURE: "use the type `feishu-webhook` with the bot's signing `secret`, and check this server's clock",
    _ADDRESS_NOT_ALLOWED: "add this server's address to the custom bot's IP allowlist",
    _KEYWORD_MISSING: "every message must hold one of the bot's keywords; have the bot check signatures instead",
}
_WAIT_WHILE_BUSY = 10.0
_LARGEST_BODY = 19_900
"""In bytes. The rest of 20 KB is for the signature."""
_MOST_PARTS = 20
_MESSAGES_PATH = re.compile(r"/open-apis/im/v1/messages(/[^/]+(/reply)?)?/?$")


class _Feishu(Format):
    is_chat = True

    def error_code(self, body: Any) -> object:
        return body.get("code") if isinstance(body, dict) else None

    def interpret(self, reply: Reply) -> Reply:
        if reply.response is None:
            return reply
        response = reply.response
        failure = failure_in("the message", response["status"], response["headers"], response["data"])
        if failure is None:
            return reply
        judged = Reply(verdict="unknown", response=response, problem=str(failure))
        if isinstance(failure, Refused):
            return self.refusal(failure, judged)
        if isinstance(failure, RateLimited) or (isinstance(failure, Busy) and failure.code != STILL_SENDING):
            return judged.model_copy(update={"verdict": "not-applied", "retry_after": failure.after})
        if isinstance(failure, Busy):
            return judged
        if reply.verdict in ("succeeded", "accepted"):
            return judged.model_copy(update={"problem": "Feishu's answer has no `code`"})
        return reply

    def refusal(self, refused: Refused, reply: Reply) -> Reply:
        return reply.model_copy(update={"verdict": "refused"})


class FeishuApp(_Feishu):
    """The app's own way to send: for reports, and for a step with a token that its workflow has fetched."""

    name = "feishu-app"

    def recognises(self, host: str, path: str) -> bool:
        return bool(_MESSAGES_PATH.search(path))

    def payload(self, draft: Draft) -> Payload:
        if draft.body is None:
            return Payload()
        message = escaping.rendered(self, draft)
        return replace(self.as_it_is(message), mentions=escaping.mentions(message))


class FeishuWebhook(_Feishu):
    """A group's custom bot. A long text goes as several messages."""

    name = "feishu-webhook"
    rate_limits = ((5, 1.0), (100, 60.0))
    in_order = True
    empty_message_codes = (BAD_BODY, _KEYWORD_MISSING)
    dead_webhook_codes = (_BAD_ID, _BAD_SIGNATURE, _ADDRESS_NOT_ALLOWED)
    webhook_fixes = _FIXES

    def announcement(self, *, with_link: bool) -> dict[str, Any]:
        elements: list[dict[str, Any]] = [{"tag": "div", "text": {"tag": "plain_text", "content": "{{ text }}"}}]
        if with_link:
            elements.append({"tag": "markdown", "content": "[{{ label }}]({{ link }})"})
        config = {"summary": {"content": "{{ text | truncate: 100 }}"}}
        return {"msg_type": "interactive", "card": {"schema": "2.0", "config": config, "body": {"elements": elements}}}

    def payload(self, draft: Draft) -> Payload:
        message = escaping.rendered(self, draft)
        if slots.starts_with_slot(message):
            return Payload((message,), message, (message,), JSON)
        if not isinstance(message, dict) or not isinstance(message.get("msg_type"), str):
            raise StepError("ValidationError", "a Feishu message needs a body with `msg_type`, such as `text`")
        text = _only_text(message)
        bodies = (dump_json(message),) if text is None else _text_bodies(text)
        if any(utf8_length(body) > _LARGEST_BODY for body in bodies):
            raise StepError("LimitError", "a Feishu webhook takes 20 KB; shorten the message, or use `chat.send`")
        return Payload(bodies, self.shown(message, text), escaping.mentions(message), JSON)

    def shown(self, message: dict[str, Any], text: str | None) -> str:
        return slots.json_text(message, indent=2) if text is None else text

    def signed(self, body: str, connector: ConnectorSettings, now: float) -> str:
        secret = getattr(connector, "secret", None)  # which `webhook_fields` adds
        if secret is None:
            return body
        with suppress(ValueError):
            if isinstance(message := parse_json(body), dict):
                timestamp = str(int(now))
                return dump_json(message | {"timestamp": timestamp, "sign": sign(timestamp, secret.get_secret_value())})
        return body

    def refusal(self, refused: Refused, reply: Reply) -> Reply:
        if refused.code == _BUSY:
            return reply.model_copy(update={"verdict": "not-applied", "retry_after": _WAIT_WHILE_BUSY})
        problem = "; ".join(filter(None, [reply.problem, _FIXES.get(refused.code)]))
        return reply.model_copy(update={"verdict": "refused", "problem": problem})


class FeishuWebhookByAddress(FeishuWebhook):
    """An `http` connector that points at a custom bot. Its cards show JSON, as those that are waiting already do."""

    name = "feishu-webhook-by-address"

    def recognises(self, host: str, path: str) -> bool:
        return "/open-apis/bot/v2/hook/" in path

    def shown(self, message: dict[str, Any], text: str | None) -> str:
        return super().shown(message, None)


def sign(timestamp: str, secret: str) -> str:
    """The time and the secret are the key, and the message is empty."""
    return b64encode(hmac.digest(f"{timestamp}\n{secret}".encode(), b"", "sha256")).decode()


def _only_text(message: dict[str, Any]) -> str | None:
    """None unless the message holds a text and nothing else, so that a card which shows the text shows it all."""
    match message:
        case {"msg_type": "text", "content": {"text": str(text), **beside_text}, **beside_content}:
            return None if beside_text or beside_content else text
    return None


def _text_bodies(text: str) -> tuple[str, ...]:
    def body(part: str) -> str:
        return dump_json({"msg_type": "text", "content": {"text": part}})

    if not text.strip():
        raise StepError("ValidationError", "the Feishu message has no text in `content.text`")
    if len(text) > _MOST_PARTS * _LARGEST_BODY:
        raise _too_long()
    parts = split(text, _LARGEST_BODY - len(body("")), lambda part: utf8_length(dump_json(part)) - len('""'))
    if len(parts) > _MOST_PARTS:
        raise _too_long()
    return tuple(body(part) for part in parts if part.strip())


def _too_long() -> StepError:
    return StepError("LimitError", f"the text would take more than {_MOST_PARTS} Feishu messages; shorten it")
