"""Sends a file to WeCom. An upload shows nothing: it gives the content of a message, which is then sent as usual.

What it gives lasts three days, so upload when sending. The smart robot's connection documents no upload.
Each function that uploads raises TryLater or Undeliverable.
"""

import base64
import hashlib
from collections.abc import Mapping
from typing import Any, Literal

import aiohttp
from yarl import URL

from nodgate._network import cause_of
from nodgate_bot.platforms.text import visible
from nodgate_bot.platforms.uploads import UPLOAD_TIMEOUT, FileBody, checked, own_errors_first
from nodgate_bot.platforms.wecom.client import (
    BUSY,
    RATE_LIMIT_WAIT,
    RATE_LIMITED,
    STALE_TOKEN,
    Refused,
    WeComClient,
)
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks
from nodgate_engine.values import parse_json

Kind = Literal["image", "file"]
"""Both the `type` of an upload and the `msgtype` of the message that shows it."""

_TOO_SMALL = 5
_LARGEST_FILE = 20 * 1024 * 1024
_LARGEST_IMAGE = 2 * 1024 * 1024  # the app's limit is 10 MB only in newer editions
_IMAGE_TYPES = ("image/png", "image/jpeg")
_NOT_IN_A_HEADER = str.maketrans({'"': "＂", "\\": "＼", "\r": " ", "\n": " ", "\t": " "})


def problem_with(file: File) -> str | None:
    """Why WeCom will not take this file at all, with the fix."""
    if file.size <= _TOO_SMALL:
        return f"WeCom takes no file of {_TOO_SMALL} bytes or less, and `{file.name}` has {file.size}; leave it out"
    if file.size > _LARGEST_FILE:
        return f"WeCom takes no file over 20 MB, and `{file.name}` is larger; compress it, or leave it out"
    return None


def kind_of(file: File) -> Kind:
    """An image that WeCom will not take as one goes as a file."""
    return "image" if file.media_type in _IMAGE_TYPES and file.size <= _LARGEST_IMAGE else "file"


async def for_app(api: WeComClient, file: File, chunks: Chunks, kind: Kind | None = None) -> str:
    """Returns the `media_id`, for a message of `kind_of(file)`. A card's row needs the `kind` "file"."""
    url = URL(api.url_of("media/upload")).with_query(type=kind or kind_of(file))
    token = await api.access_token()
    try:
        return await _upload(api.session, url.update_query(access_token=token), file, chunks)
    except Refused as refusal:
        if refusal.code not in STALE_TOKEN:
            raise
    token = await api.access_token(instead_of=token)
    return await _upload(api.session, url.update_query(access_token=token), file, chunks)


async def for_webhook(
    session: aiohttp.ClientSession, webhook: URL, file: File, chunks: Chunks, headers: Mapping[str, str]
) -> dict[str, Any]:
    """Returns the content of a message of `kind_of(file)`, which only this webhook can send."""
    if kind_of(file) == "image":
        content = b"".join([chunk async for chunk in checked(file, chunks)])
        md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
        return {"base64": base64.b64encode(content).decode(), "md5": md5}
    folder = webhook.raw_path.rstrip("/").rpartition("/")[0]
    url = webhook.with_path(f"{folder}/upload_media", encoded=True, keep_query=True).update_query(type="file")
    return {"media_id": await _upload(session, url, file, chunks, headers)}


async def _upload(
    session: aiohttp.ClientSession, url: URL, file: File, chunks: Chunks, headers: Mapping[str, str] | None = None
) -> str:
    if problem := problem_with(file):
        raise Undeliverable(problem)
    headers = {name: value for name, value in (headers or {}).items() if name.lower() != "content-type"}
    what = f"the upload of `{file.name}`"
    try:
        with own_errors_first():
            form = _form(file, chunks)
            async with session.post(
                url, data=form, headers=headers, timeout=UPLOAD_TIMEOUT, allow_redirects=False
            ) as reply:
                if reply.status != 200:
                    raise TryLater(f"WeCom failed {what}: HTTP {reply.status}")
                answer = parse_json(await reply.read())
        code = answer.get("errcode", 0)
    except (aiohttp.ClientError, TimeoutError, ValueError, AttributeError) as error:  # its text would hold the key
        raise TryLater(f"WeCom did not answer {what} ({cause_of(error)})") from None
    if code == RATE_LIMITED:
        raise TryLater("WeCom is limiting the rate of uploads", after=RATE_LIMIT_WAIT)
    if code in BUSY:
        raise TryLater(f"WeCom is busy (errcode {code})")
    if code:
        raise Refused(what, code, str(answer.get("errmsg", "")))
    media_id = answer.get("media_id")
    if not isinstance(media_id, str):
        raise TryLater(f"WeCom's answer to {what} holds no `media_id`")
    return media_id


def _form(file: File, chunks: Chunks) -> aiohttp.MultipartWriter:
    """The name goes as raw UTF-8. Percent-encoded, a Chinese name would be shown as its escapes."""
    body = FileBody(file, chunks)
    name = visible(file.name).translate(_NOT_IN_A_HEADER)
    body.headers["Content-Disposition"] = f'form-data; name="media"; filename="{name}"; filelength={file.size}'
    form = aiohttp.MultipartWriter("form-data")
    form.append_payload(body)
    return form
