"""Files that go with a request: a path, which is streamed, or a name and its bytes."""

import hashlib
import io
import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

from nodgate._errors import Refused

LARGEST_FILE = 20 * 1024 * 1024

Path = str | os.PathLike[str]
File = Path | tuple[str, bytes]


class Attachment(NamedTuple):
    name: str
    source: str | bytes
    """Its absolute path, or its content."""

    def open(self) -> io.BytesIO | io.BufferedReader:
        """Raises Refused for what the gateway would not take, before a byte is sent."""
        if isinstance(self.source, bytes):
            self._require_fits(len(self.source))
            return io.BytesIO(self.source)
        try:
            details = os.stat(self.source)  # noqa: PTH116 - pathlib is slow to import
            if not stat.S_ISREG(details.st_mode):  # a pipe could not be read again for a retry
                raise Refused(f"`{self.source}` is not a plain file, so it cannot be attached; save it as one first")
            self._require_fits(details.st_size)
            return open(self.source, "rb")  # noqa: PTH123
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise Refused(f"cannot read `{self.source}`: {why}; check its path and permissions") from None

    def sha256(self) -> str:
        with self.open() as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    def _require_fits(self, size: int) -> None:
        if size > LARGEST_FILE:
            raise Refused(f"`{self.name}` is over the limit of 20 MB; compress it, or send a link to it")
        if not size:
            raise Refused(f"`{self.name}` is empty; check that it has been written")


def attachments(files: Path | Iterable[File]) -> list[Attachment]:
    return [_attachment(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]


def _attachment(file: object) -> Attachment:
    match file:
        case str() | os.PathLike():
            path = os.path.abspath(file)  # noqa: PTH100
            return Attachment(os.path.basename(path), path)  # noqa: PTH119
        case (str(name), bytes(content)):
            return Attachment(name, content)
    raise TypeError("`files` takes a list of paths, and of pairs of a name and bytes")
