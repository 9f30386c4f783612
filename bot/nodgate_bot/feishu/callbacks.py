"""Verifies and decrypts what Feishu posts."""

import hashlib
import hmac
from base64 import b64decode
from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from nodgate_bot.feishu.settings import FeishuSettings
from nodgate_engine.values import parse_json


def verified(settings: FeishuSettings, headers: Mapping[str, str], body: bytes) -> dict[str, Any] | None:
    """None for every kind of failure alike, so that a stranger learns nothing from the padding."""
    key = settings.encrypt_key.get_secret_value()
    try:
        message = parse_json(_decrypt(key, b64decode(parse_json(body)["encrypt"])))
        if message.get("type") == "url_verification":  # the one call that comes unsigned
            given, expected = message["token"], settings.verification_token.get_secret_value()
        else:
            signed = headers["X-Lark-Request-Timestamp"] + headers["X-Lark-Request-Nonce"] + key
            given, expected = headers["X-Lark-Signature"], hashlib.sha256(signed.encode() + body).hexdigest()
        return message if hmac.compare_digest(given.encode(), expected.encode()) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _decrypt(key: str, sealed: bytes) -> bytes:
    decryptor = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(sealed[:16])).decryptor()
    unpadder = padding.PKCS7(128).unpadder()
    return unpadder.update(decryptor.update(sealed[16:]) + decryptor.finalize()) + unpadder.finalize()
