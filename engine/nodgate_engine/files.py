"""A file that came with a request. Its bytes are stored apart, and its digest stands for them."""

import re
import unicodedata

from nodgate_engine.errors import Conflict, Invalid, TooLarge
from nodgate_engine.messages import message
from nodgate_engine.values import Record

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif")
ANY_BYTES = "application/octet-stream"
MEGABYTE = 1024 * 1024
LARGEST_FILE = 20 * MEGABYTE
MOST_FILES = 20
"""In one run."""

_LONGEST_NAME = 200
_IMAGE_HEADERS = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff[\xc0-\xfe]"),
    "image/gif": re.compile(rb"GIF8[79]a.*\0", re.DOTALL),  # text may begin so too, but has no NUL
}
# Controls, marks of direction, halves of a pair, private characters, and line and paragraph breaks.
_UNSEEN = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # Persian and emoji are spelt with them


class File(Record):
    id: str
    name: str
    size: int
    sha256: str
    media_type: str = ANY_BYTES
    """One of `IMAGE_TYPES` only if its bytes say so. Its name and its sender are never believed."""

    @property
    def is_image(self) -> bool:
        return self.media_type in IMAGE_TYPES

    @property
    def identity(self) -> dict[str, str | int]:
        """What an approval is of. Uploading the file again gives another id, and the same identity."""
        return {"name": self.name, "size": self.size, "sha256": self.sha256}


class FileAltered(Conflict):
    """What the database holds is no longer the file that people were shown."""

    def __init__(self, file: File) -> None:
        text = message("the file `{name}` was changed or removed in the database; upload it again", name=file.name)
        super().__init__(text, "file")
        self.file = file


class FileTooLarge(TooLarge):
    def __init__(self) -> None:
        super().__init__(message("a file can be at most 20 MB; compress it, or send a link to it"))


def plain_name(given: str) -> str:
    """The name as it is kept: one line that names no folder, and cannot disguise its own ending."""
    name = "".join("_" if _is_unsafe(each) else each for each in given.strip()[: _LONGEST_NAME + 1])
    if not name.strip(". ") or len(name) > _LONGEST_NAME:
        raise Invalid(message("give the file a name of 1 to {most} characters, such as chart.png", most=_LONGEST_NAME))
    return name


def media_type_of(start: bytes) -> str:
    """The type of a file that begins with these bytes."""
    return next((kind for kind, header in _IMAGE_HEADERS.items() if header.match(start)), ANY_BYTES)


def _is_unsafe(character: str) -> bool:
    return character in "/\\" or (unicodedata.category(character) in _UNSEEN and character not in _JOINERS)
