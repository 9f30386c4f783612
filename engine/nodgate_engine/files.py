"""A file that came with a request. Its bytes are stored apart, and its digest stands for them."""

from nodgate_engine.values import Record

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif")


class File(Record):
    id: str
    name: str
    size: int
    sha256: str
    media_type: str = "application/octet-stream"
    """One of `IMAGE_TYPES` only if its bytes say so. Its name and its sender are never believed."""

    @property
    def is_image(self) -> bool:
        return self.media_type in IMAGE_TYPES
