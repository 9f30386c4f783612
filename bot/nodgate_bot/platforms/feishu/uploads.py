"""Hands an image or a file to Feishu. An upload shows nothing: it gives a key, which a message or a card then names.

Only the app that uploaded it can use the key. Each function that uploads raises TryLater or Undeliverable.
"""

from pathlib import PurePosixPath

import aiohttp

from nodgate_bot.platforms.feishu.client import FeishuClient, Refused
from nodgate_bot.platforms.text import visible
from nodgate_bot.platforms.uploads import FileBody
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import MEGABYTE, File
from nodgate_engine.ports import Chunks
from nodgate_engine.values import dump_json

_LARGEST_FILE = 30 * MEGABYTE
_LARGEST_IMAGE = 10 * MEGABYTE
_NOT_AN_IMAGE = (234006, 234011, 234039)
"""Its size, its format or its resolution."""
_DOCUMENT_TYPES = ("pdf", "doc", "xls", "ppt")
"""Not `mp4` or `opus`, which a `file` message cannot carry."""


def problem_with(file: File) -> str | None:
    """Why Feishu will not take this file at all, with the fix."""
    if not file.size:
        return f"Feishu takes no empty file, and `{file.name}` is empty; leave it out"
    if file.size > _LARGEST_FILE:
        return f"Feishu takes no file over 30 MB, and `{file.name}` is larger; compress it, or leave it out"
    return None


async def message_for(api: FeishuClient, file: File, chunks: Chunks) -> dict[str, str]:
    """The `msg_type` and `content` that show it. An image that Feishu will not take as one goes as a file."""
    if key := await image_key(api, file, chunks):
        return {"msg_type": "image", "content": dump_json({"image_key": key})}
    return {"msg_type": "file", "content": dump_json({"file_key": await file_key(api, file, chunks)})}


async def image_key(api: FeishuClient, file: File, chunks: Chunks) -> str | None:
    """None unless Feishu takes it as an image."""
    if not file.is_image or file.size > _LARGEST_IMAGE:
        return None
    try:
        return await _upload(api, "image", {"image_type": "message"}, file, chunks)
    except Refused as refusal:
        if refusal.code not in _NOT_AN_IMAGE:
            raise
    return None


async def file_key(api: FeishuClient, file: File, chunks: Chunks) -> str:
    ending = PurePosixPath(file.name).suffix.removeprefix(".").lower()
    fields = {"file_type": ending if ending in _DOCUMENT_TYPES else "stream", "file_name": visible(file.name)}
    return await _upload(api, "file", fields, file, chunks)


async def _upload(api: FeishuClient, kind: str, fields: dict[str, str], file: File, chunks: Chunks) -> str:
    if problem := problem_with(file):
        raise Undeliverable(problem)

    def form() -> aiohttp.MultipartWriter:
        """Feishu takes the name from a field, so no header needs to hold it."""
        writer = aiohttp.MultipartWriter("form-data")
        for name, value in fields.items():
            writer.append(value).set_content_disposition("form-data", name=name)
        writer.append_payload(FileBody(file, chunks)).set_content_disposition("form-data", name=kind, filename=kind)
        return writer

    key = (await api.upload(f"im/v1/{kind}s", form)).get(f"{kind}_key")
    if not isinstance(key, str) or not key:
        raise TryLater(f"Feishu's answer to the upload of `{file.name}` holds no `{kind}_key`")
    return key
