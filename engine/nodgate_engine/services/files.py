"""Files: uploading one, and reading one that a request covers."""

from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nodgate_engine.access import Principal, authorize, may
from nodgate_engine.approvals import requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import NotFound
from nodgate_engine.files import File, FileAltered
from nodgate_engine.messages import message
from nodgate_engine.runs import records
from nodgate_engine.runs.visibility import require_readable, visible_request
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.uploads import streams


class Download(NamedTuple):
    file: File
    chunks: AsyncGenerator[bytes, None]
    """Raises FileAltered in place of the last chunk, if the bytes are not those of the digest."""


class Files(Service):
    async def upload(
        self, principal: Principal, name: str, content: AsyncIterable[bytes], size: int | None = None
    ) -> File:
        """Store a file that only they can attach. With its `size`, it can be refused before any of it is read."""
        authorize(principal, "file.upload")
        config = self._core.config
        upload = streams.Upload(self._store, config.upload_limits, principal.caller, config.holds_secret)
        return await upload.receive(name, content, size)

    async def download(self, principal: Principal, request_id: str, file_id: str) -> Download:
        """A file of a request that they may see. Any other is NotFound, as if it did not exist."""
        authorize(principal, "file.read")

        try:
            request = await self._core.directory.read(partial(self._visible_request, principal, request_id))
            file = next(each for each in request.question.files if each.id == file_id)
        except (NotFound, StopIteration):
            raise NotFound(message("there is no file {file}", file=file_id[:100])) from None
        if request.altered:  # its digest can no longer be trusted
            raise FileAltered(file)
        return Download(file, streams.chunks(self._store, file))

    def chunks(self, principal: Principal, file: File) -> AsyncGenerator[bytes, None]:
        """For a platform that shows a card's file. Raises FileAltered in place of the last chunk, if it has changed."""
        authorize(principal, "gateway.run")
        return streams.chunks(self._store, file)

    async def require_intact(self, principal: Principal, files: Sequence[File]) -> None:
        """Raises FileAltered if one has changed. For a sender that must know before the first byte leaves."""
        authorize(principal, "gateway.run")
        await streams.require_intact(self._store, files)

    def _visible_request(self, principal: Principal, request_id: str, tx: Tx, lookups: Lookups) -> Request:
        """By the rule of the request's page, or else by that of its run in the API."""
        config = self._core.config
        with suppress(NotFound):
            return visible_request(tx, config, lookups, principal, request_id)
        if principal.key is None or not may(principal, "run.read"):
            raise NotFound
        request = requests.load(tx, request_id)
        require_readable(tx, config, lookups, principal, records.load(tx, request.run_id), f"request {request.id}")
        return request
