"""Sends a message whose blocks Slack may refuse, and finds one whose reply was lost."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

from nodgate_bot.platforms.slack.blocks import Block
from nodgate_bot.platforms.slack.client import Refused, SlackClient

_ABOUT_THE_BLOCKS = ("invalid_blocks", "invalid_attachments", "invalid_arguments", "msg_blocks_too_long")
_MOST_PAGES = 5


async def first_taken(
    send: Callable[..., Awaitable[dict[str, Any]]], drawings: Sequence[list[Block]]
) -> dict[str, Any]:
    """Call `send(blocks=...)` with the first of these that Slack takes. Each is plainer than the one before."""
    *richer, plainest = drawings
    for blocks, next_blocks in zip(richer, drawings[1:], strict=True):
        if blocks == next_blocks:
            continue
        try:
            return await send(blocks=blocks)
        except Refused as refusal:
            if not refusal.code.startswith(_ABOUT_THE_BLOCKS):
                raise
    return await send(blocks=plainest)


async def own_messages(api: SlackClient, method: str, **where: str) -> AsyncIterator[tuple[str, dict[str, Any]]]:
    """The timestamp and the metadata's payload of each message that this bot posted there."""
    home = await api.installation()
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await api.call(method, include_all_metadata=True, limit=200, cursor=cursor, **where)
        for message in page["messages"]:
            if message.get("bot_id") == home.bot_id:
                yield message["ts"], (message.get("metadata") or {}).get("event_payload") or {}
        cursor = (page.get("response_metadata") or {}).get("next_cursor")
        if not cursor:
            break
