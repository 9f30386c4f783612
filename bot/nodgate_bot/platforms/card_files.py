"""The files that must be in chat before a card gets its buttons.

These keys of a delivery's memo are kept here:

    files               the platform's id of each file that has arrived, by its digest and name
    failed_uploads      how often in a row the platform has failed to take the next one
"""

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from nodgate_bot.platforms.card_parts import drawn_aside
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.uploads import ReadFile
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks
from nodgate_engine.values import sha256

SendFile = Callable[[File, Chunks], Awaitable[str]]
"""Returns the platform's id of it."""

_MOST_FAILED_UPLOADS = 4


class CardFiles:
    def __init__(self, text: CardText, memo: dict[str, Any]) -> None:
        self._text = text
        self._memo = memo

    @property
    def missing(self) -> list[File]:
        """Only someone who has yet to decide needs them. An empty one has nothing to show, and no platform takes it."""
        files = self._text.card.question.files if self._text.is_open else ()
        return [file for file in files if file.size and key_of(file) not in self._memo.get("files", {})]

    @property
    def images(self) -> list[tuple[File, str]]:
        """Each image that has arrived, with the platform's id of it."""
        ids = self._memo.get("files", {})
        files = self._text.card.question.files
        return [(file, ids[key_of(file)]) for file in files if file.is_image and key_of(file) in ids]

    async def add_missing(self, read: ReadFile, send: SendFile) -> None:
        """Raises TryLater, or Undeliverable once all that the platform will take is there."""
        memo = self._memo
        refusals = []
        for file in self.missing:
            try:
                file_id = await self.send(file, partial(read, file), send)
            except Undeliverable as refusal:
                refusals.append(refusal)
            else:  # a new map, or the change would not be saved
                memo["files"] = memo.get("files", {}) | {key_of(file): file_id}
        if refusals:
            raise refusals[0]

    async def send(self, file: File, chunks: Chunks, send: SendFile) -> str:
        """Raises TryLater, or Undeliverable if it is refused or keeps failing."""
        memo = self._memo
        try:
            file_id = await send(file, chunks)
        except TryLater as failure:
            if failure.after is not None:  # a rate limit passes
                raise
            memo["failed_uploads"] = memo.get("failed_uploads", 0) + 1
            if memo["failed_uploads"] < _MOST_FAILED_UPLOADS:
                raise
            raise Undeliverable(str(failure)) from None
        memo.pop("failed_uploads", None)
        return file_id


def key_of(file: File) -> str:
    return sha256(f"{file.sha256} {file.name}")[:16]


async def as_file(text: CardText) -> tuple[File, Chunks]:
    """All of a card's text, for a request that would take too many messages."""
    whole = (await drawn_aside(text.card, text.as_document)).encode()

    async def chunks() -> AsyncIterator[bytes]:
        yield whole

    return File(id="", name="request.txt", size=len(whole), sha256=hashlib.sha256(whole).hexdigest()), chunks
