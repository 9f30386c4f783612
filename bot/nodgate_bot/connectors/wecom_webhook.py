"""WeCom's group webhook: errors inside a 200, byte limits, live mentions and 20 messages a minute."""

import re
from collections.abc import Mapping
from typing import Any

from nodgate_bot.chat.splitting import split
from nodgate_bot.connectors.addressing import SLOT
from nodgate_bot.connectors.flavours import JSON, Flavour, Payload
from nodgate_bot.wecom.codes import BUSY, RATE_LIMIT_WAIT, RATE_LIMITED
from nodgate_bot.wecom.text import inert, inert_markdown
from nodgate_engine.calls import Reply
from nodgate_engine.errors import StepError
from nodgate_engine.values import dump_json

_BYTE_LIMITS = {"text": 2048, "markdown": 4096, "markdown_v2": 4096}
_MENTION_LISTS = ("mentioned_list", "mentioned_mobile_list")
_INLINE_MENTION = re.compile(r"<@([^<>]+)>")
_MOST_PARTS = 100


class WeComWebhook(Flavour):
    rate_limits = ((20, 60.0),)
    in_order = True

    def payload(self, body: Any, content_type: str, context: Mapping[str, Any]) -> Payload:
        message = self.render_json(body, context, inert)
        if isinstance(message, dict) and str(message.get("msgtype")).startswith("markdown"):
            message = self.render_json(body, context, inert_markdown)
        if isinstance(message, str) and message.startswith(SLOT):
            return Payload((message,), message, (message,), JSON)
        if not isinstance(message, dict) or not isinstance(message.get("msgtype"), str):
            raise StepError("ValidationError", "a WeCom message needs a body with `msgtype`, such as `text`")
        if message["msgtype"] not in _BYTE_LIMITS:
            return Payload((dump_json(message),), dump_json(message, indent=2), content_type=JSON)
        return _text_payload(message)

    def judge(self, reply: Reply) -> Reply:
        if reply.response is None or reply.verdict not in ("succeeded", "accepted"):
            return reply
        data = reply.response["data"]
        code = data.get("errcode") if isinstance(data, dict) else None
        if not isinstance(code, int):
            return reply.model_copy(update={"verdict": "unknown", "problem": "WeCom's answer has no `errcode`"})
        if code == 0:
            return reply
        return Reply(
            verdict="not-applied" if code in BUSY or code == RATE_LIMITED else "refused",
            response=reply.response,
            problem=f"WeCom answered errcode {code}: {str(data.get('errmsg'))[:200]}",
            retry_after=RATE_LIMIT_WAIT if code == RATE_LIMITED else None,
        )


def _text_payload(message: dict[str, Any]) -> Payload:
    kind = message["msgtype"]
    section = message.get(kind)
    content = section.get("content") if isinstance(section, dict) else None
    if not isinstance(section, dict) or not isinstance(content, str) or not content.strip():
        raise StepError("ValidationError", f"the WeCom message has no text in `{kind}.content`")
    # WeCom ignores a list that stands beside `text`, where published workflows put it.
    lists = {key: _names(section.get(key), message.get(key)) for key in _MENTION_LISTS if kind == "text"}
    lists = {key: names for key, names in lists.items() if names}
    parts = [part for part in split(content, _BYTE_LIMITS[kind]) if part.strip()]
    if len(parts) > _MOST_PARTS:
        raise StepError("LimitError", f"the text would take more than {_MOST_PARTS} WeCom messages; shorten it")
    sections = [{"content": part} for part in parts[:-1]] + [{"content": parts[-1], **lists}]
    mentions = [*(name for names in lists.values() for name in names), *_INLINE_MENTION.findall(content)]
    bodies = tuple(dump_json({"msgtype": kind, kind: each}) for each in sections)
    return Payload(bodies, content, tuple(dict.fromkeys(mentions)), JSON)


def _names(*values: Any) -> list[str]:
    flat = (name for value in values for name in (value if isinstance(value, list) else [value]))
    return list(dict.fromkeys(str(name) for name in flat if name not in (None, "")))
