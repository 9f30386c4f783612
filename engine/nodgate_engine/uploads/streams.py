"""Moves a file's bytes into the database and out again, one chunk and one short transaction at a time."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from itertools import count
from typing import TypeVar

from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.files import ANY_BYTES, LARGEST_FILE, File, FileAltered, FileTooLarge, media_type_of, plain_name
from nodgate_engine.messages import message
from nodgate_engine.store import Store, Tx
from nodgate_engine.uploads import records
from nodgate_engine.uploads.records import CHUNK, UploadLimits
from nodgate_engine.values import new_id

T = TypeVar("T")

_LONGEST_SECRET = 8192


async def chunks(store: Store, file: File) -> AsyncGenerator[bytes, None]:
    """The file's bytes. If they are not those of its digest, this raises FileAltered in place of the last chunk.

    So pass the `File` that a request or an operation holds, where a seal covers the digest.
    """
    digest = hashlib.sha256()
    left = file.size
    for position in count():
        async with store.file_turns:
            chunk = await store.read(partial(records.chunk, file_id=file.id, position=position))
        digest.update(chunk)
        left -= len(chunk)
        if not chunk or (left <= 0 and digest.hexdigest() != file.sha256):
            raise FileAltered(file)
        yield chunk
        if left <= 0:
            return


async def require_intact(store: Store, files: Sequence[File]) -> None:
    """Read each file to its end, and raise FileAltered for the first that has changed."""
    for file in files:
        async for _ in chunks(store, file):
            pass


class TextSearch:
    """Looks through a file's chunks for some text, which may lie across two of them."""

    def __init__(self, is_in: Callable[[bytes], bool]) -> None:
        self._is_in = is_in
        self._tail = b""

    async def finds_it(self, chunk: bytes) -> bool:
        window = self._tail + chunk
        self._tail = window[-2 * _LONGEST_SECRET :]
        # Without its NULs, the ASCII in a UTF-16 file reads as it does in any other.
        return await asyncio.to_thread(self._is_in, window.replace(b"\0", b""))


class Upload:
    """One file on its way in."""

    def __init__(self, store: Store, limits: UploadLimits, owner: str, holds_secret: Callable[[bytes], bool]) -> None:
        self._store = store
        self._limits = limits
        self._owner = owner
        self._holds_secret = holds_secret
        self._id = new_id("file")
        self._room = 0
        """How much of the owner's quota it has taken."""

    async def receive(self, given_name: str, content: AsyncIterable[bytes], size: int | None) -> File:
        """Store the file. Its `size`, if that is known, lets it be refused before any of it is read."""
        self._room = size or 0
        if self._room > LARGEST_FILE:
            raise FileTooLarge
        name = plain_name(given_name)
        if self._holds_secret(given_name.encode(errors="replace")):
            raise _secret_found()
        await self._write(lambda tx: records.begin(tx, self._limits, self._owner, self._id, name, self._room))
        try:
            file = await self._store_chunks(name, content)
            return await self._write(lambda tx: records.finish(tx, self._limits, self._owner, file))
        except BaseException:
            with suppress(Unavailable):  # it then expires by itself
                await self._write(lambda tx: records.discard_if_unused(tx, self._id))
            raise

    async def _store_chunks(self, name: str, content: AsyncIterable[bytes]) -> File:
        digest = hashlib.sha256()
        secrets = TextSearch(self._holds_secret)
        media_type = ANY_BYTES
        size = 0
        async with aclosing(_in_chunks(content)) as incoming:
            async for chunk in incoming:
                position = size // CHUNK
                size += len(chunk)
                if await secrets.finds_it(chunk):
                    raise _secret_found()
                if position == 0:
                    media_type = media_type_of(chunk)
                digest.update(chunk)
                await self._write(partial(self._add, position=position, chunk=chunk, size=size))
        if not size:
            raise Invalid(message("the file `{name}` is empty", name=name))
        return File(id=self._id, name=name, size=size, sha256=digest.hexdigest(), media_type=media_type)

    def _add(self, tx: Tx, position: int, chunk: bytes, size: int) -> None:
        if size > self._room:
            records.grow(tx, self._limits, self._owner, self._id, size)
        records.add_chunk(tx, self._id, position, chunk)

    async def _write(self, transaction: Callable[[Tx], T]) -> T:
        async with self._store.file_turns:
            return await self._store.write(transaction)


async def _in_chunks(content: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """The same bytes, in pieces of the size that is stored."""
    pieces = aiter(content)
    waiting = bytearray()
    passed_on = 0
    while await _fill(waiting, pieces, LARGEST_FILE - passed_on):
        chunk = bytes(waiting[:CHUNK])
        del waiting[:CHUNK]
        passed_on += len(chunk)
        yield chunk


async def _fill(waiting: bytearray, pieces: AsyncIterator[bytes], most: int) -> bool:
    """Read until there is a whole chunk, or nothing more to read. Returns whether there are any bytes."""
    try:
        async with asyncio.timeout(records.LONGEST_PAUSE):
            while len(waiting) < CHUNK and (piece := await anext(pieces, None)) is not None:
                waiting += piece
                if len(waiting) > most:
                    raise FileTooLarge
    except TimeoutError:
        raise records.stalled() from None
    return bool(waiting)


def _secret_found() -> Invalid:
    return Invalid(message("this file holds a secret from the gateway's configuration; take it out"))
