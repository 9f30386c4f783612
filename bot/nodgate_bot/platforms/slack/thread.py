"""What goes in a card's thread before its buttons come: the rest of its text, and its files.

It keeps these in the delivery's memo, beside what `card_files.py` keeps there:

    parts               for each message of text, its timestamp and a digest of what it shows
    has_all_parts       the last of them has arrived
    maybe_in_thread     the last try to post one may have worked
    in_full             all of the text is there in a form that is never redrawn: a file, or an earlier release's
"""

from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from nodgate_bot.platforms.card_files import CardFiles, as_file
from nodgate_bot.platforms.card_parts import drawn_aside, look_of
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import uploads
from nodgate_bot.platforms.slack.blocks import NO_LINKS, Block, context
from nodgate_bot.platforms.slack.cards import Layout
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.slack.messages import first_taken, own_messages
from nodgate_bot.platforms.uploads import ReadFile
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks, Share

_log = structlog.get_logger()

_EVENT_TYPE = "nodgate_remainder"
_MOST_PARTS = 8


class Thread:
    def __init__(self, api: SlackClient, text: CardText, layout: Layout, memo: dict[str, Any], share: Share) -> None:
        self._api = api
        self._share = share
        self._text = text
        self._layout = layout
        self._memo = memo
        self.files = CardFiles(text, memo)

    @property
    def is_complete(self) -> bool:
        """All that the card leaves out has arrived."""
        return self._has_text() and not self.files.missing

    async def fill(self, read: ReadFile) -> None:
        """Add what is missing, and redraw what has changed.

        Raises TryLater, or Undeliverable once all that Slack will take is there.
        """
        await self._add_text()
        await self.files.add_missing(read, self._send_file)

    def _has_text(self) -> bool:
        return bool(self._memo.get("in_full") or self._memo.get("has_all_parts")) or not self._layout.is_cut

    async def _send_file(self, file: File, chunks: Chunks) -> str:
        file_id = await uploads.upload(self._api, file, chunks)
        await uploads.share(self._api, file_id, file, channel=self._memo["channel"], thread_ts=self._memo["ts"])
        return file_id

    async def _add_text(self) -> None:
        """In messages, or in a file if they would be many."""
        memo = self._memo
        if memo.get("in_full") or self._text.card.state == "superseded":
            return
        if not self._layout.is_cut and "parts" not in memo:
            return
        card = self._text.card
        is_long = "parts" not in memo and await drawn_aside(card, partial(self._layout.needs_more_than, _MOST_PARTS))
        if is_long and await self._attach_text():
            memo["in_full"] = True
            return
        if memo.get("maybe_in_thread"):
            await self._find_lost_part()
        wanted = await drawn_aside(card, lambda: self._layout.remainder)
        spare = [[context("—")]] * (len(memo.get("parts", ())) - len(wanted))  # real values can be shorter than slots
        for index, blocks in enumerate([*wanted, *spare]):
            await self._put(index, blocks)
        memo["has_all_parts"] = True

    async def _put(self, index: int, blocks: list[Block]) -> None:
        memo = self._memo
        parts = list(memo.get("parts", ()))
        look = look_of(blocks)
        content = {"channel": memo["channel"], "text": self._text.say("cut.continued")}
        if index < len(parts):
            ts, shown = parts[index]
            if shown == look:
                return
            await self._share.spend("edits")
            send = partial(self._api.call, "chat.update", ts=ts, parse="none", **content)
        else:
            await self._share.spend("posts")
            metadata = {"event_type": _EVENT_TYPE, "event_payload": {"index": index}}
            where = {"thread_ts": memo["ts"], "metadata": metadata}
            send = partial(self._api.call, "chat.postMessage", **where, **content, **NO_LINKS)
        try:
            sent = await first_taken(send, blocks)
        except TryLater as failure:
            memo["maybe_in_thread"] = failure.after is None
            raise
        parts[index : index + 1] = [[sent["ts"], look]]
        memo["parts"] = parts

    async def _attach_text(self) -> bool:
        """False if it fails, as a workspace can switch uploads off, and a firewall can block their host."""
        try:
            await self._send_file(*await as_file(self._text))
        except TryLater as failure:
            if failure.after is not None:  # a rate limit passes
                raise
            _log.warning("slack.text_not_attached", problem=f"{failure}; it goes in the thread as messages")
            return False
        except Undeliverable:
            return False
        return True

    async def _find_lost_part(self) -> None:
        memo = self._memo
        parts = memo.get("parts", [])
        with suppress(Refused):
            thread = own_messages(self._api, "conversations.replies", channel=memo["channel"], ts=memo["ts"])
            found = [ts async for ts, payload in thread if payload.get("index") == len(parts)]
            if found:
                memo["parts"] = [*parts, [found[0], None]]
        del memo["maybe_in_thread"]
