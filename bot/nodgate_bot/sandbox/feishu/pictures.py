"""The formats that Feishu takes as images, and their sizes in pixels."""

import struct

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_TIFF_SHORT = 3
_TIFF_SIDES = (256, 257)


def longest_side(content: bytes) -> int | None:
    """None if it is not an image, or is cut short."""
    try:
        return max(map(abs, _sides(content)), default=None)
    except (struct.error, ValueError):
        return None


def _sides(content: bytes) -> tuple[int, ...]:
    if content.startswith(b"\x89PNG\r\n\x1a\n"):
        return struct.unpack_from(">II", content, 16)
    if content.startswith(b"GIF8"):
        return struct.unpack_from("<HH", content, 6)
    if content.startswith(b"BM"):
        return struct.unpack_from("<ii", content, 18)
    if content.startswith(b"\0\0\1\0"):  # an icon
        return struct.unpack_from("BB", content, 6)
    if content.startswith(b"\xff\xd8"):
        return _jpeg_sides(content)
    if content[:4] in _TIFF_ORDERS:
        return _tiff_sides(content, _TIFF_ORDERS[content[:4]])
    if content[8:12] == b"WEBP":
        return _webp_sides(content)
    if content[4:12] == b"ftypheic":
        return struct.unpack_from(">II", content, content.index(b"ispe") + 8)
    return ()


def _jpeg_sides(content: bytes) -> tuple[int, ...]:
    at = 2
    while True:
        marker, length = struct.unpack_from(">xBH", content, at)
        if marker in _JPEG_FRAMES:
            return struct.unpack_from(">HH", content, at + 5)
        at += 2 + length


def _tiff_sides(content: bytes, order: str) -> tuple[int, ...]:
    (start,) = struct.unpack_from(f"{order}I", content, 4)
    (count,) = struct.unpack_from(f"{order}H", content, start)
    sides: tuple[int, ...] = ()
    for at in range(start + 2, start + 2 + 12 * count, 12):
        tag, kind = struct.unpack_from(f"{order}HH", content, at)
        if tag in _TIFF_SIDES:
            sides += struct.unpack_from(order + ("H" if kind == _TIFF_SHORT else "I"), content, at + 8)
    return sides


def _webp_sides(content: bytes) -> tuple[int, ...]:
    if content[12:16] == b"VP8X":
        return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", content, 24))
    if content[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", content, 21)
        return (bits % 2**14 + 1, (bits >> 14) % 2**14 + 1)
    return tuple(side % 2**14 for side in struct.unpack_from("<HH", content, 26))
