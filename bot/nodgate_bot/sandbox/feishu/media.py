"""Uploads of images and files."""

from nodgate_bot.sandbox.feishu.api import Endpoint, Request
from nodgate_bot.sandbox.feishu.pictures import longest_side
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Tenant, Upload
from nodgate_bot.sandbox.server import Json

MAX_IMAGE_BYTES = 10 * 2**20
MAX_FILE_BYTES = 30 * 2**20
MAX_PIXELS = 12_000
MAX_GIF_PIXELS = 2_000
FILE_TYPES = ("pdf", "doc", "xls", "ppt", "mp4", "opus", "stream")
BAD_UPLOAD = 234001


def upload_image(tenant: Tenant, request: Request) -> Json:
    if request.form.get("image_type") != "message":
        raise FeishuError(BAD_UPLOAD, "Invalid request param: image_type")
    image = _part(request, "image", MAX_IMAGE_BYTES)
    side = longest_side(image.content)
    if side is None:
        raise FeishuError(234011, "Can't recognize the image format")
    if side > (MAX_GIF_PIXELS if image.content.startswith(b"GIF8") else MAX_PIXELS):
        raise FeishuError(234039, "The image resolution exceeds the limit")
    key = tenant.new_id("img_v3_")
    tenant.images[key] = image
    return {"image_key": key}


def upload_file(tenant: Tenant, request: Request) -> Json:
    name = request.form.get("file_name")
    if request.form.get("file_type") not in FILE_TYPES or not isinstance(name, str) or not name:
        raise FeishuError(BAD_UPLOAD, "Invalid request param: file_type or file_name")
    content = _part(request, "file", MAX_FILE_BYTES).content
    key = tenant.new_id("file_v3_")
    tenant.files[key] = Upload(name, content)
    return {"file_key": key}


def _part(request: Request, name: str, limit: int) -> Upload:
    upload = request.form.get(name)
    if not isinstance(upload, Upload):
        raise FeishuError(BAD_UPLOAD, f"Invalid request param: {name}")
    if not upload.content:
        raise FeishuError(234010, "File's size can't be 0")
    if len(upload.content) > limit:
        raise FeishuError(234006, "The file size exceed the max value")
    return upload


ENDPOINTS = [
    Endpoint("upload_image", "POST", "im/v1/images", upload_image, "im:resource"),
    Endpoint("upload_file", "POST", "im/v1/files", upload_file, "im:resource"),
]
