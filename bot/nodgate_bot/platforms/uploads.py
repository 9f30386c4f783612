"""Streams a stored file to a platform, and stops before its last bytes unless they are the approved ones."""

import hashlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

import aiohttp

from nodgate_engine.errors import NodgateError, TryLater, Unavailable, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks

ReadFile = Callable[[File], AsyncIterator[bytes]]

UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=300, connect=10, sock_read=60)


class FileUnreadable(Undeliverable):
    """The file is gone, or its bytes are not those that its digest names."""


async def checked(file: File, chunks: Chunks) -> AsyncIterator[bytes]:
    """The file's bytes. The last chunk waits for the digest, so a platform never gets the whole of an altered file.

    Raises FileUnreadable, or TryLater while the database is down.
    """
    digest = hashlib.sha256()
    size = 0
    held = b""
    try:
        async for chunk in chunks():
            digest.update(chunk)
            size += len(chunk)
            if size > file.size:
                break
            if chunk:
                yield held
                held = chunk
    except Unavailable as error:
        raise TryLater(str(error)) from None
    except NodgateError as error:
        raise FileUnreadable(str(error)) from None
    if (size, digest.hexdigest()) != (file.size, file.sha256):
        raise FileUnreadable(f"the file `{file.name}` was altered after it was uploaded, so it is not sent")
    yield held


class FileBody(aiohttp.AsyncIterablePayload):
    """A file as a request's body, or a part of one. It states its length, as platforms refuse a chunked upload."""

    def __init__(self, file: File, chunks: Chunks) -> None:
        super().__init__(checked(file, chunks), content_type="application/octet-stream")
        self._size = file.size


@contextmanager
def own_errors_first() -> Iterator[None]:
    """Around a request with a `FileBody`. aiohttp reports whatever the body raises as a broken connection."""
    try:
        yield
    except aiohttp.ClientError as error:
        if isinstance(error.__cause__, NodgateError):
            raise error.__cause__ from None
        raise
