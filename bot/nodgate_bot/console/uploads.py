"""A form that has files. Each goes to the database as it arrives, and the form keeps only its id.

Such a form has its CSRF token first and its files last. So nothing is stored for a forged post, and a file that is
refused costs nothing that was typed.
"""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from aiohttp import BodyPartReader, MultipartReader, web
from aiohttp.http import HttpProcessingError
from multidict import MultiDict

from nodgate_bot.api.routing import MAX_BODY_BYTES
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.forms import Field
from nodgate_engine.errors import Invalid, OverLimit, TooLarge
from nodgate_engine.files import MOST_FILES
from nodgate_engine.messages import message

_READER = web.RequestKey("multipart", MultipartReader)
_MOST_PARTS = 5000
_LONGEST_TOKEN = 200
_CHUNK = 256 * 1024


@dataclass
class FileField:
    """An input that takes files, with those that it holds so far."""

    field: Field
    control: str
    """Its name in the page. The files that it holds come back as `CONTROL.kept`, each as its id and its name."""
    files: dict[str, str]
    """Their names, by id."""
    error: str = ""

    @property
    def takes_many(self) -> bool:
        return self.field.shape.kind == "array"

    @property
    def value(self) -> Any:
        """The input's value, for a field that holds a file."""
        return list(self.files) if self.takes_many else next(reversed(self.files))

    def add(self, file_id: str, name: str) -> None:
        self.files = (self.files if self.takes_many else {}) | {file_id: name}


def has_files(request: web.Request) -> bool:
    return request.content_type == "multipart/form-data"


async def read_token(request: web.Request) -> MultiDict[str]:
    """The first field only. The page's handler reads the rest, once it knows that the visitor may send it."""
    with _faults_as_invalid():
        reader = request[_READER] = await request.multipart()
        part = await _next_part(reader)
        if part is None or part.name != "csrf":
            return MultiDict()
        return MultiDict(csrf=await _text(part, _LONGEST_TOKEN))


async def read_rest(visit: Visit, fields: Collection[FileField]) -> None:
    """Put the post's texts in `visit.form`, and its files in these fields. It stops at a file that is refused."""
    arrived = await _read_parts(visit, {each.control: each for each in fields}) if _READER in visit.request else []
    for each in fields:
        each.files = {}
        for kept in visit.form.getall(f"{each.control}.kept", [])[:MOST_FILES]:
            file_id, _, name = kept.partition(" ")
            each.add(file_id, name)
    for target, file_id, name in arrived:
        target.add(file_id, name)


async def _read_parts(visit: Visit, by_control: dict[str, FileField]) -> list[tuple[FileField, str, str]]:
    reader = visit.request[_READER]
    arrived: list[tuple[FileField, str, str]] = []
    room = MAX_BODY_BYTES
    for _ in range(_MOST_PARTS):
        with _faults_as_invalid():
            part = await _next_part(reader)
            if part is None:
                return arrived
            target = by_control.get(part.name or "")
            if target is None or not part.filename:
                text = await _text(part, room)
                room -= len(text.encode())
                visit.form.add(part.name or "", text.replace("\r\n", "\n"))
                continue
        try:
            if len(arrived) == MOST_FILES:
                raise Invalid(visit.say("start.too-many-files", most=MOST_FILES))
            file = await visit.engine.files.upload(visit.principal, part.filename, _chunks(part))
        except (Invalid, OverLimit, TooLarge) as refusal:
            target.error = visit.say.translate(refusal)
            return arrived
        arrived.append((target, file.id, file.name))
    raise Invalid(message("this is not a form in UTF-8 with at most {most:,} fields", most=_MOST_PARTS))


async def _next_part(reader: MultipartReader) -> BodyPartReader | None:
    part = await reader.next()
    if isinstance(part, MultipartReader):
        raise ValueError("no browser nests parts")
    return part


async def _text(part: BodyPartReader, room: int) -> str:
    content = bytearray()
    async for chunk in _chunks(part):
        content += chunk
        if len(content) > room:
            raise web.HTTPRequestEntityTooLarge(room, len(content))
    return content.decode()


async def _chunks(part: BodyPartReader) -> AsyncIterator[bytes]:
    while not part.at_eof():
        with _faults_as_invalid():
            chunk = await part.read_chunk(_CHUNK)
        yield chunk


@contextmanager
def _faults_as_invalid() -> Iterator[None]:
    try:
        yield
    except (ValueError, AssertionError, RuntimeError, HttpProcessingError, web.RequestPayloadError, ConnectionError):
        raise Invalid(message("the form did not arrive whole; send it again")) from None
