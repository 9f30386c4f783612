"""What a model is told. Each answer says whether the tool ran, and whether to call again."""

from typing import Any

from mcp.types import CallToolResult, TextContent

from nodgate_bot.mcp.tickets import REPEAT_WINDOW

_AGAIN = "call this tool again with exactly the same arguments"
_NO_DETOUR = "Do not retry it or look for another way to do it. Tell the user."
_STORED = (
    "This is the stored answer to an earlier identical call; nothing ran again. "
    f"Only if a further run is really wanted, repeat the call in {REPEAT_WINDOW} seconds."
)
_WORDS = {
    "pending": "The tool has NOT run yet: it waits for a person's approval at {detail}, and runs once if approved. "
    f"This is not a failure. Tell the user, then later {_AGAIN} to get the result. "
    "Different arguments would make a second request. Do not look for another way to do it.",
    "running": f"It was approved and has no result yet. Later, {_AGAIN} to get the result; it will not run twice.",
    "unavailable": f"This call got nothing confirmed: {{detail}}. Later, {_AGAIN}; it will not run twice.",
    "denied": f"The tool did not run: the rules forbid this call{{detail}}. {_NO_DETOUR}",
    "rejected": f"The tool did not run: {{detail}}\n{_NO_DETOUR}",
    "expired": "The tool did not run: {detail}. Ask the user before you request it again.",
    "cancelled": "The tool did not run: {detail}. Ask the user before you request it again.",
    "refused": "This call ran nothing: {detail}",
    "failed": "The call failed: {detail}",
    "done": "The tool ran and succeeded, but its result was not kept. Do not call it again.",
    "unknown": f"The tool may or may not have run: {{detail}}. Someone must check. {_NO_DETOUR}",
}


def status_answer(status: str, detail: str = "") -> CallToolResult:
    """Marked as an error, since a client rejects a success that does not fit the tool's output schema."""
    text = f"{status.upper()}. {_WORDS[status].format(detail=detail)}"
    meta: dict[str, Any] = {"nodgate/status": status}
    return CallToolResult(content=[TextContent(text=text)], is_error=True, _meta=meta)


def with_note(result: CallToolResult, note: str) -> CallToolResult:
    return result.model_copy(update={"content": [*result.content, TextContent(text=note)]})


def as_repeat(result: CallToolResult) -> CallToolResult:
    if (result.meta or {}).get("nodgate/repeat"):
        return result
    return with_note(result, _STORED).model_copy(update={"meta": {**(result.meta or {}), "nodgate/repeat": True}})


def text_of(result: CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, TextContent))
