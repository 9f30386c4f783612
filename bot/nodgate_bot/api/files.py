"""Routes for files: upload one, and download one that a request covers."""

from aiohttp import web

from nodgate_bot import downloads
from nodgate_bot.api.routing import Call, Route, Shape, subject_of
from nodgate_engine.errors import Invalid
from nodgate_engine.files import File


class UploadQuery(Shape):
    name: str


class Uploaded(Shape):
    id: str
    name: str
    size: int
    sha256: str

    @classmethod
    def of(cls, file: File) -> "Uploaded":
        return cls(id=file.id, name=file.name, size=file.size, sha256=file.sha256)


async def upload(call: Call[UploadQuery]) -> Uploaded:
    """Upload the body as a file of at most 20 MB. An input of type `file` takes its id, as does an approval."""
    request = call.request
    if request.content_type == "multipart/form-data":  # the form's own lines would become a part of the file
        raise Invalid("send the file itself as the body, not a form: `curl --data-binary @FILE`")
    content = request.content.iter_any()
    return Uploaded.of(await call.engine.files.upload(call.principal, call.args.name, content, request.content_length))


async def download(call: Call[None]) -> web.Response:
    """Download a file that a request covers. If it no longer matches its digest, the download does not complete."""
    found = await call.engine.files.download(call.principal, call.id, subject_of(call.request, "fileId"))
    return await downloads.response_for(found)


ROUTES = [
    Route("files.upload", "POST", "/api/files", "file.upload", upload, UploadQuery, Uploaded, 201, takes_file=True),
    Route("files.download", "GET", "/api/requests/{id}/files/{fileId}", "file.read", download, gives_file=True),
]
