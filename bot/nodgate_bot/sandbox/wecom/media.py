"""Files and images: uploads, and the messages that carry them."""

import base64
import binascii
import hashlib

from nodgate_bot.sandbox.server import Json, image_type
from nodgate_bot.sandbox.wecom.company import Company, Media, WeComError

APP = "app"
MEDIA_SECONDS = 3 * 24 * 3600
MAX_FILE_BYTES = 20 * 2**20
# The app's limit is 10 MB in newer editions of WeCom's pages. This is the stricter one.
MAX_IMAGE_BYTES = 2 * 2**20
TOO_SMALL_BYTES = 5


def upload(company: Company, owner: str, kind: str, media: Media | None) -> Json:
    """Keep the multipart field `media` for its owner, which is `APP` or a webhook's key."""
    if kind not in (("image", "file") if owner == APP else ("file",)):
        raise WeComError(40004, "invalid media type")
    if media is None:
        raise WeComError(44001, "empty media data")
    if not TOO_SMALL_BYTES < len(media.content) <= MAX_FILE_BYTES:
        raise WeComError(40006, "invalid file size")
    if kind == "image":
        _check_image(media.content)
    media_id = company.new_id("media_")
    company.uploads[owner, kind, media_id] = (media, company.now())
    return {"type": kind, "media_id": media_id, "created_at": str(int(company.now()))}


def uploaded(company: Company, owner: str, kind: str, holder: object) -> Media:
    """What the `media_id` in this part of a message names."""
    media_id = holder.get("media_id") if isinstance(holder, dict) else None
    media, uploaded_at = company.uploads.get((owner, kind, str(media_id)), (None, 0.0))
    if media is None or company.now() - uploaded_at > MEDIA_SECONDS:
        raise WeComError(40007, "invalid media_id")
    return media


def inline_image(image: object) -> Media:
    """A webhook's image, which comes inside the message."""
    if not isinstance(image, dict):
        raise WeComError(40058, "missing image")
    try:
        content = base64.b64decode(str(image.get("base64")), validate=True)
    except binascii.Error:
        raise WeComError(40058, "invalid image.base64") from None
    if image.get("md5") != hashlib.md5(content, usedforsecurity=False).hexdigest():
        raise WeComError(301019, "media md5 not match")
    _check_image(content)
    return Media("", content)


def _check_image(content: bytes) -> None:
    if image_type(content) not in ("image/png", "image/jpeg"):
        raise WeComError(40005, "invalid file type")
    if len(content) > MAX_IMAGE_BYTES:
        raise WeComError(40009, "invalid image size")
