"""Messages that a workflow sends to Slack."""

import re
from collections.abc import Mapping
from typing import Any

from nodgate_bot.connectors.addressing import SLOT
from nodgate_bot.connectors.flavours import JSON, Flavour, Payload
from nodgate_bot.slack.text import NO_LINKS, inert
from nodgate_bot.slack.web_api import PERMANENT
from nodgate_engine.calls import Reply
from nodgate_engine.errors import StepError
from nodgate_engine.values import dump_json

_BUSY = ("ratelimited", "rate_limited", "service_unavailable", "request_timeout")
_MENTION = re.compile(r"<([@!][^<>|]+)")


def _verbatim(part: Any) -> Any:
    """Inside blocks, Slack links a bare address or name unless each text says not to."""
    if isinstance(part, list):
        return [_verbatim(item) for item in part]
    if not isinstance(part, dict):
        return part
    default = {"verbatim": True} if part.get("type") == "mrkdwn" else {}
    return default | {key: _verbatim(item) for key, item in part.items()}


class SlackWebhook(Flavour):
    def payload(self, body: Any, content_type: str, context: Mapping[str, Any]) -> Payload:
        message = self.render_json(body, context, inert)
        sent = dump_json(NO_LINKS | _verbatim(message) if isinstance(message, dict) else message)
        only_text = isinstance(message, dict) and message.keys() == {"text"} and isinstance(message["text"], str)
        text = message["text"] if only_text else dump_json(message, indent=2)
        return Payload((sent,), text, tuple(dict.fromkeys(_MENTION.findall(sent))), JSON)


class SlackApi(Flavour):
    """`chat.postMessage`, which answers 200 to a failure too."""

    def payload(self, body: Any, content_type: str, context: Mapping[str, Any]) -> Payload:
        message = self.render_json({key: value for key, value in body.items() if key != "blockkit"}, context, inert)
        if "blockkit" in body:
            written = self.render_json(body["blockkit"], context, inert)
            if not ("blocks" in written if isinstance(written, dict) else str(written).startswith(SLOT)):
                raise StepError("ValidationError", "`text` must be JSON that has `blocks`")
            message = (written if isinstance(written, dict) else {"blocks": written}) | message
        sent = dump_json(_verbatim(message) | NO_LINKS)
        only_text = message.keys() == {"channel", "text"}
        text = f"{message['channel']}: {message['text']}" if only_text else dump_json(message, indent=2)
        return Payload((sent,), text, tuple(dict.fromkeys(_MENTION.findall(sent))), f"{JSON}; charset=utf-8")

    def judge(self, reply: Reply) -> Reply:
        data = reply.response["data"] if reply.response and reply.verdict == "succeeded" else {"ok": True}
        if isinstance(data, dict) and data.get("ok") is True:
            return reply
        code = str(data.get("error", "")) if isinstance(data, dict) else ""
        verdict = "not-applied" if code in _BUSY else "refused" if code.startswith(PERMANENT) else "unknown"
        return reply.model_copy(
            update={"verdict": verdict, "problem": f"Slack answered {code[:100] or 'without `ok`'}"}
        )
