"""A `request.opened` event as the text of a Feishu instance."""

from typing import Any

from nodgate_bot.chat.hidden_characters import visible

MOST_CHARACTERS = 10_000
_UNDO = {"compensated": "可补偿 Can be compensated", "irreversible": "不可撤销 Cannot be undone"}


def text_of(request: dict[str, Any]) -> str:
    parts = {
        "请求 Request": f"{request['title']}\n{request['message']}".strip(),
        "批准后执行 If approved": "\n\n".join(map(_action, request["actions"])) or "无 Nothing is sent",
        "拒绝后执行 If rejected": "\n\n".join(map(_action, request["onDecline"])),
        "来源 From": f"{request['workflow']} · {request['requester']}\n{request['url']}",
        "截止 Expires": request["expiresAt"],
    }
    # A draft cannot hold its own fingerprint, so cannot forge a heading.
    mark = request["fingerprint"][:12]
    text = "\n\n".join(f"【{heading} · {mark}】\n{body}" for heading, body in parts.items() if body)
    return visible(text.replace("\r\n", "\n"))


def obstacle(request: dict[str, Any], text: str) -> str | None:
    """Why nobody could rightly decide this in Feishu."""
    if len(text) > MOST_CHARACTERS:
        return f"it is over {MOST_CHARACTERS:,} characters, and is never shown in part"
    fields = request["form"].get("properties", {})
    for name in request["form"].get("required", ()):
        if name != "approved" and not (isinstance(fields.get(name), dict) and "default" in fields[name]):
            return f"its form requires `{name}`, which Feishu does not ask for"
    return None


def _action(action: dict[str, Any]) -> str:
    lines = [
        action["summary"],
        f"{action['method']} {action['where']}",
        *(f"{name}: {value}" for name, value in action["headers"].items()),
        action["mentions"] and f"提及 Mentions: {', '.join(action['mentions'])}",
        action["cost"] and f"成本 Cost: {action['cost']}",
        action["conditional"] and "视条件执行 Depends on a condition",
        action["repeated"] and "可能多次执行 May be repeated",
        _UNDO.get(action["undo"]),
        action["text"],
    ]
    return "\n".join(filter(None, lines))
