"""The form of the app's callbacks and of our replies to them: signed, encrypted XML."""

import base64
import hashlib
import hmac
import os
import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7
from defusedxml.ElementTree import fromstring

_PADDING = PKCS7(256)  # to 32 bytes, twice AES's block
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ODD_TAGS = {"keyname": "KeyName", "id": "Id"}


class NotFromWeCom(ValueError):
    """The reason is for our log. The caller is never told which check failed."""


class CallbackCipher:
    """The signature and encryption of the app's callbacks, and of our replies to them."""

    def __init__(self, token: str, encoding_aes_key: str, receive_id: str) -> None:
        key = base64.b64decode(encoding_aes_key + "=")
        self._cipher = Cipher(algorithms.AES(key), modes.CBC(key[:16]))
        self._token = token
        self._receive_id = receive_id.encode()

    def signature(self, timestamp: str, nonce: str, ciphertext: str) -> str:
        signed = "".join(sorted([self._token, timestamp, nonce, ciphertext]))
        return hashlib.sha1(signed.encode()).hexdigest()  # noqa: S324 - WeCom's choice

    def open(self, signature: str, timestamp: str, nonce: str, ciphertext: str) -> bytes:
        if not hmac.compare_digest(signature.encode(), self.signature(timestamp, nonce, ciphertext).encode()):
            raise NotFromWeCom("bad signature; check `wecom.token`")
        decryptor = self._cipher.decryptor()
        unpadder = _PADDING.unpadder()
        try:
            padded = decryptor.update(base64.b64decode(ciphertext)) + decryptor.finalize()
            plain = unpadder.update(padded) + unpadder.finalize()
        except ValueError:
            raise NotFromWeCom("cannot decrypt; check `wecom.encoding_aes_key`") from None
        # 16 random bytes, the message's length in 4, the message, and the id of the company that it is for.
        end = 20 + int.from_bytes(plain[16:20])
        if end > len(plain) or plain[end:] != self._receive_id:
            raise NotFromWeCom("meant for another company; check `wecom.corp_id`")
        return plain[20:end]

    def seal(self, message: bytes, prefix: bytes | None = None) -> str:
        plain = (prefix or os.urandom(16)) + len(message).to_bytes(4) + message + self._receive_id
        padder = _PADDING.padder()
        encryptor = self._cipher.encryptor()
        padded = padder.update(plain) + padder.finalize()
        return base64.b64encode(encryptor.update(padded) + encryptor.finalize()).decode()


def parse_xml(raw: bytes) -> Element:
    try:
        return fromstring(raw, forbid_dtd=True)
    except (ParseError, LookupError) as error:
        raise ValueError("not XML") from error


def to_xml(fields: Mapping[str, Any]) -> bytes:
    """Keys may be written as the JSON API has them: `main_title` becomes `MainTitle`."""
    return _element("xml", fields).encode()


def _element(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(tag, item) for item in value)
    if isinstance(value, Mapping):
        content = "".join(_element(_tag(key), item) for key, item in value.items())
    elif isinstance(value, str):
        content = "<![CDATA[" + _NOT_IN_XML.sub("", value).replace("]]>", "]]]]><![CDATA[>") + "]]>"
    else:
        content = str(int(value))
    return f"<{tag}>{content}</{tag}>"


def _tag(key: str) -> str:
    return _ODD_TAGS.get(key) or "".join(word[:1].upper() + word[1:] for word in key.split("_"))
