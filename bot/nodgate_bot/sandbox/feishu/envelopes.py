"""How Feishu encrypts and signs what it posts to an app."""

import hashlib
import json
import os
from base64 import b64encode
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_BLOCK = 16


class Envelope(NamedTuple):
    body: bytes
    headers: dict[str, str]


def encrypt(key: str, plain: bytes, iv: bytes | None = None) -> bytes:
    """The whole body of a callback."""
    iv = iv or os.urandom(_BLOCK)
    short = _BLOCK - len(plain) % _BLOCK
    cipher = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(iv)).encryptor()
    sealed = iv + cipher.update(plain + bytes([short]) * short) + cipher.finalize()
    return compact({"encrypt": b64encode(sealed).decode()})


def sign(key: str, body: bytes, timestamp: str, nonce: str) -> Envelope:
    headers = {
        "Content-Type": "application/json",
        "X-Lark-Request-Timestamp": timestamp,
        "X-Lark-Request-Nonce": nonce,
        "X-Lark-Signature": hashlib.sha256(f"{timestamp}{nonce}{key}".encode() + body).hexdigest(),
    }
    return Envelope(body, headers)


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")
