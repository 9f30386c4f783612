"""Sends a file to a browser or a program, in such a way that it is never run as a page."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote

import structlog
from aiohttp import web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.payload import Payload

from nodgate_engine.errors import NodgateError
from nodgate_engine.files import ANY_BYTES, File
from nodgate_engine.records import Download

_log = structlog.get_logger()

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9 ._-]")


async def response_for(download: Download) -> web.Response:
    """The first chunk is read now, so that a small file which has been altered gets a refusal that says so."""
    file = download.file
    body = _Body(file, await anext(download.chunks), download.chunks)
    disposition = _disposition("inline" if file.is_image else "attachment", file.name)
    return web.Response(body=body, headers=_HEADERS | {"Content-Disposition": disposition})


def attachment(name: str) -> dict[str, str]:
    """The headers of a file that the gateway makes."""
    return _HEADERS | {"Content-Disposition": _disposition("attachment", name)}


def _disposition(kind: str, name: str) -> str:
    """With the name twice, as RFC 6266 has it: in ASCII for old programs, and whole."""
    return f"{kind}; filename=\"{_NOT_PLAIN.sub('_', name)}\"; filename*=UTF-8''{quote(name, safe='')}"


class _Body(Payload):
    """Has a length, so that a download which is cut short cannot pass for a whole one."""

    def __init__(self, file: File, first: bytes, rest: AsyncGenerator[bytes, None]) -> None:
        super().__init__(rest, content_type=file.media_type if file.is_image else ANY_BYTES)
        self._size = file.size
        self._id = file.id
        self._first = first

    async def write(self, writer: AbstractStreamWriter) -> None:
        async with aclosing(self._value) as rest:
            await writer.write(self._first)
            try:
                async for chunk in rest:
                    await writer.write(chunk)
            except NodgateError as error:
                _log.error("download.cut_short", file=self._id, problem=str(error))
                raise ConnectionAbortedError from None  # on which the server closes the connection

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a file is not read as text")
