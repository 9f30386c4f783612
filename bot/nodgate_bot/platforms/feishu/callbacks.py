"""Verifies and decrypts what Feishu posts, for the gateway and for the bridge."""

import hashlib
import hmac
import secrets
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from nodgate_engine.values import dump_json, parse_json

_BLOCK = 16
_PADDING = PKCS7(8 * _BLOCK)
_LARGEST_URL_CHECK = 2048


def open_callback(key: str, token: str, headers: Mapping[str, str], body: bytes) -> dict[str, Any] | None:
    """The message, if Feishu sent it. Every failure gives None, so that a stranger learns nothing from the padding."""
    is_signed = is_same(headers.get("X-Lark-Signature"), signature(key, headers, body))
    if not is_signed and len(body) > _LARGEST_URL_CHECK:
        return None
    try:
        message = parse_json(decrypt(key, parse_json(body)["encrypt"]))
    except (ValueError, LookupError, TypeError):
        return None
    if not isinstance(message, dict):
        return None
    if is_url_check(message):  # the one call that comes unsigned
        return message if is_same(message.get("token"), token) else None
    return message if is_signed else None


def is_url_check(message: Mapping[str, Any]) -> bool:
    """Feishu sends it when an admin saves the address, and wants its `challenge` back."""
    return message.get("type") == "url_verification"


def is_same(given: object, secret: str) -> bool:
    return isinstance(given, str) and hmac.compare_digest(_bytes_of(given), _bytes_of(secret))


def signature(key: str, headers: Mapping[str, str], body: bytes) -> str:
    """The timestamp's format is not documented, so here it is only text."""
    signed = headers.get("X-Lark-Request-Timestamp", "") + headers.get("X-Lark-Request-Nonce", "") + key
    return hashlib.sha256(_bytes_of(signed) + body).hexdigest()


def decrypt(key: str, encrypted: str) -> bytes:
    """Raises ValueError."""
    sealed = b64decode(encrypted)
    decryptor = _cipher(key, sealed[:_BLOCK]).decryptor()
    unpadder = _PADDING.unpadder()
    return unpadder.update(decryptor.update(sealed[_BLOCK:]) + decryptor.finalize()) + unpadder.finalize()


def seal(key: str, message: Mapping[str, Any]) -> bytes:
    """A body as Feishu would post it, with which doctor tries the gateway's address."""
    iv = secrets.token_bytes(_BLOCK)
    padder = _PADDING.padder()
    encryptor = _cipher(key, iv).encryptor()
    sealed = encryptor.update(padder.update(dump_json(message).encode()) + padder.finalize()) + encryptor.finalize()
    return dump_json({"encrypt": b64encode(iv + sealed).decode()}).encode()


def _cipher(key: str, iv: bytes) -> Cipher[modes.CBC]:
    return Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(iv))


def _bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # aiohttp keeps a header's stray bytes as surrogates
