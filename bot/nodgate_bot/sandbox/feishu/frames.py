"""The long connection's protobuf frames."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

CONTROL = 0
DATA = 1
_VARINT = 0
_BYTES = 2
_REQUIRED = (1, 2, 3, 4)
_HEADER = 5
_PAYLOAD = 8


@dataclass(frozen=True)
class Frame:
    seq_id: int
    log_id: int
    service: int
    method: int
    headers: dict[str, str]
    payload: bytes = b""

    def encode(self) -> bytes:
        numbers = (self.seq_id, self.log_id, self.service, self.method)
        fields = [_field(*each) for each in zip(_REQUIRED, numbers, strict=True)]
        fields += [_field(_HEADER, _field(1, k.encode()) + _field(2, v.encode())) for k, v in self.headers.items()]
        if self.payload:
            fields.append(_field(_PAYLOAD, self.payload))
        return b"".join(fields)


def decode(raw: bytes) -> Frame:
    """Raises ValueError, as a proto2 reader does if a required field is missing."""
    numbers: dict[int, int] = {}
    headers: dict[str, str] = {}
    payload = b""
    for number, value in _fields(raw):
        if isinstance(value, int):
            numbers[number] = value
        elif number == _PAYLOAD:
            payload = value
        elif number == _HEADER:
            match dict(_fields(value)):
                case {1: bytes(key), 2: bytes(text)}:
                    headers[key.decode()] = text.decode()
                case _:
                    raise ValueError("a header lacks its key or value")
    if missing := [number for number in _REQUIRED if number not in numbers]:
        raise ValueError(f"required fields are missing: {missing}")
    return Frame(numbers[1], numbers[2], numbers[3], numbers[4], headers, payload)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low + 128]) + _varint(rest) if rest else bytes([low])


def _fields(raw: bytes) -> Iterator[tuple[int, int | bytes]]:
    stream = io.BytesIO(raw)
    while stream.tell() < len(raw):
        number, kind = divmod(_read_varint(stream), 8)
        value = _read_varint(stream)
        if kind == _VARINT:
            yield number, value
        elif kind == _BYTES and value <= len(raw) - stream.tell():
            yield number, stream.read(value)
        else:
            raise ValueError(f"field {number} is cut short, or of an unknown type")


def _read_varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        if not (byte := stream.read(1)):
            break
        value += byte[0] % 128 << shift
        if byte[0] < 128:
            return value
    raise ValueError("a number is cut short, or too long")
