"""The frames of Feishu's long connection. Each is one protobuf message, of varints and length-prefixed bytes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

CONTROL = 0
DATA = 1

LARGEST_MESSAGE = 1024 * 1024
"""In bytes, for one frame and for the parts of a split message together."""

# Protobuf's wire types.
_VARINT = 0
_PREFIXED = 2
_FIXED_SIZES = {1: 8, 5: 4}

# The frame's field numbers.
_NUMBERS = {1: "seq_id", 2: "log_id", 3: "service", 4: "method"}
_HEADER = 5
_BYTES = {6: "payload_encoding", 7: "payload_type", 8: "payload", 9: "log_id_new"}

_MOST_FIELDS = 100
_MOST_PARTS = 256
_MOST_UNFINISHED = 64
_MOST_BYTES_HELD = 4 * LARGEST_MESSAGE
_SECONDS_BETWEEN_PARTS = 5.0


@dataclass(frozen=True, kw_only=True)
class Frame:
    seq_id: int = 0
    log_id: int = 0
    service: int
    method: int
    headers: tuple[tuple[str, str], ...] = ()
    payload_encoding: bytes | None = None
    payload_type: bytes | None = None
    payload: bytes | None = None
    log_id_new: bytes | None = None

    @classmethod
    def ping(cls, service: int) -> "Frame":
        return cls(service=service, method=CONTROL, headers=(("type", "ping"),))

    @classmethod
    def decode(cls, data: bytes) -> "Frame":
        """Raises ValueError. Fields that it does not know are passed over."""
        numbers: dict[str, int] = {}
        optional: dict[str, bytes] = {}
        headers = []
        for number, value in _fields(data):
            if isinstance(value, int) and number in _NUMBERS:
                numbers[_NUMBERS[number]] = value
            elif isinstance(value, bytes) and number in _BYTES:
                optional[_BYTES[number]] = value
            elif isinstance(value, bytes) and number == _HEADER:
                headers.append(_header_in(value))
        if len(numbers) < len(_NUMBERS):
            raise ValueError("a required field is missing")
        return cls(**numbers, headers=tuple(headers), **optional)  # type: ignore[arg-type]

    def encode(self) -> bytes:
        """The numbers are required fields, so they are written even when zero."""
        numbers = [_varint(number << 3) + _varint(getattr(self, name)) for number, name in _NUMBERS.items()]
        pairs = [_prefixed(1, key.encode()) + _prefixed(2, value.encode()) for key, value in self.headers]
        optional = [(number, getattr(self, name)) for number, name in _BYTES.items()]
        prefixed = [*((_HEADER, pair) for pair in pairs), *optional]
        return b"".join([*numbers, *(_prefixed(number, value) for number, value in prefixed if value is not None)])

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")

    def answered(self, payload: bytes, seconds_taken: float) -> "Frame":
        taken = ("biz_rt", str(round(seconds_taken * 1000)))
        return replace(self, headers=(*self.headers, taken), payload=payload)


@dataclass
class _Unfinished:
    count: int
    last_at: float
    parts: dict[int, bytes] = field(default_factory=dict)
    size: int = 0


class SplitMessages:
    """Joins the parts of split messages. What never gets its other parts is forgotten, oldest first."""

    def __init__(self) -> None:
        self._unfinished: dict[int, _Unfinished] = {}
        """By the hash of the message's id, which may be of any length. In the order of their latest parts."""

    @property
    def bytes_held(self) -> int:
        return sum(each.size for each in self._unfinished.values())

    def whole(self, frame: Frame, now: float) -> bytes | None:
        """The message's payload if this frame completes it. Raises ValueError."""
        count = int(frame.header("sum") or 1)
        payload = frame.payload or b""
        if count == 1:
            return payload
        index = int(frame.header("seq"))
        if not 0 <= index < count <= _MOST_PARTS:
            raise ValueError("its parts are numbered wrongly")
        key = hash(frame.header("message_id"))
        message = self._unfinished.pop(key, None)
        if message is None or message.count != count or now - message.last_at > _SECONDS_BETWEEN_PARTS:
            message = _Unfinished(count, now)
        message.last_at = now
        message.size += len(payload) - len(message.parts.get(index, b""))
        message.parts[index] = payload
        if message.size > LARGEST_MESSAGE:
            raise ValueError("its parts are over 1 MiB together")
        if len(message.parts) == count:
            return b"".join(message.parts[each] for each in range(count))
        self._unfinished[key] = message
        while len(self._unfinished) > _MOST_UNFINISHED or self.bytes_held > _MOST_BYTES_HELD:
            del self._unfinished[next(iter(self._unfinished))]
        return None


def _header_in(data: bytes) -> tuple[str, str]:
    match dict(_fields(data)):
        case {1: bytes(key), 2: bytes(value)}:
            return key.decode(), value.decode()
    raise ValueError("a header lacks its key or its value")


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    for _ in range(_MOST_FIELDS):
        if at == len(data):
            return
        tag, at = _read_varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            value, at = _read_varint(data, at)
            yield number, value
        elif wire_type == _PREFIXED:
            size, at = _read_varint(data, at)
            yield number, data[at : at + size]
            at += size
        elif wire_type in _FIXED_SIZES:
            at += _FIXED_SIZES[wire_type]
        else:
            raise ValueError("a field has an unknown wire type")
        if at > len(data):
            raise ValueError("a field is cut short")
    raise ValueError("it has too many fields")


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where the next thing starts."""
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("a number is cut short, or too long")


def _varint(value: int) -> bytes:
    written = bytearray()
    while value >= 0x80:
        written.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*written, value])


def _prefixed(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | _PREFIXED) + _varint(len(value)) + value
