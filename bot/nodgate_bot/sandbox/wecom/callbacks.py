"""Callbacks on the wire: their encryption, signatures and XML."""

import base64
import hashlib
import os
import re
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from defusedxml.ElementTree import fromstring

from nodgate_bot.sandbox.server import Json

PAD_BLOCK = 32

_REPEATED = {"HorizontalContentList", "ButtonList", "JumpList", "OptionList", "SelectList", "ActionList"}
_NUMBERS = {"Type", "Style", "DescColor", "Mode"}
_FLAGS = {"Disable", "IsChecked"}
_IRREGULAR = {"KeyName": "keyname", "UserId": "userid", "AppId": "appid", "CheckBox": "checkbox"}


@dataclass(frozen=True)
class Envelope:
    encrypted: str
    signature: str
    timestamp: str
    nonce: str

    @property
    def query(self) -> dict[str, str]:
        return {"msg_signature": self.signature, "timestamp": self.timestamp, "nonce": self.nonce}


@dataclass(frozen=True)
class Keys:
    token: str
    encoding_aes_key: str
    receive_id: str

    def seal(self, plaintext: str, timestamp: str, nonce: str, prefix: bytes | None = None) -> Envelope:
        message = plaintext.encode()
        framed = (prefix or os.urandom(16)) + len(message).to_bytes(4) + message + self.receive_id.encode()
        pad = PAD_BLOCK - len(framed) % PAD_BLOCK
        encryptor = self._cipher().encryptor()
        encrypted = base64.b64encode(encryptor.update(framed + bytes([pad]) * pad) + encryptor.finalize()).decode()
        return Envelope(encrypted, self._sign(timestamp, nonce, encrypted), timestamp, nonce)

    def unseal(self, envelope: Envelope) -> str:
        """Return the plaintext, or raise ValueError saying what is wrong."""
        if envelope.signature != self._sign(envelope.timestamp, envelope.nonce, envelope.encrypted):
            raise ValueError("wrong signature")
        decryptor = self._cipher().decryptor()
        padded = decryptor.update(base64.b64decode(envelope.encrypted, validate=True)) + decryptor.finalize()
        pad = padded[-1] if padded else 0
        if len(padded) % PAD_BLOCK or not 1 <= pad <= PAD_BLOCK or not padded.endswith(bytes([pad]) * pad):
            raise ValueError("wrong padding")
        size, rest = int.from_bytes(padded[16:20]), padded[20:-pad]
        if size > len(rest):
            raise ValueError("wrong length")
        if rest[size:] != self.receive_id.encode():
            raise ValueError("wrong receiveid")
        return rest[:size].decode()

    def _sign(self, *parts: str) -> str:
        return hashlib.sha1("".join(sorted([self.token, *parts])).encode()).hexdigest()  # noqa: S324

    def _cipher(self) -> Cipher[modes.CBC]:
        key = base64.b64decode(self.encoding_aes_key + "=")
        return Cipher(algorithms.AES(key), modes.CBC(key[:16]))


def write(fields: Json) -> str:
    """Strings go in CDATA, numbers bare, and a list repeats its element."""
    return _element("xml", fields)


def read(document: str) -> Json:
    """Parse XML into the API's JSON form: `<KeyName>` becomes "keyname". Raises ValueError."""
    try:
        root = fromstring(document, forbid_dtd=True)
    except ParseError as error:
        raise ValueError(f"malformed XML: {error}") from None
    if root.tag != "xml":
        raise ValueError("the root element is not <xml>")
    return _children(root)


def read_envelope(document: str) -> Envelope:
    fields = read(document)
    try:
        return Envelope(*(str(fields[name]) for name in ("encrypt", "msg_signature", "time_stamp", "nonce")))
    except KeyError as missing:
        raise ValueError(f"the envelope lacks {missing}") from None


def _element(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(tag, item) for item in value)
    if isinstance(value, dict):
        value = "".join(_element(name, child) for name, child in value.items())
    elif isinstance(value, str):
        value = "<![CDATA[" + value.replace("]]>", "]]]]><![CDATA[>") + "]]>"
    return f"<{tag}>{value}</{tag}>"


def _children(parent: Element) -> Json:
    fields: Json = {}
    for child in parent:
        name = _IRREGULAR.get(child.tag) or re.sub(r"(?<!^)(?=[A-Z])", "_", child.tag).lower()
        if not re.fullmatch(r"(?:[A-Z][a-z]+)+", child.tag):
            raise ValueError(f"unknown element <{child.tag}>")
        if child.tag in _REPEATED:
            fields.setdefault(name, []).append(_children(child))
        else:
            fields[name] = _value(child)
    return fields


def _value(element: Element) -> object:
    text = element.text or ""
    if len(element):
        return _children(element)
    if element.tag in _NUMBERS:
        return int(text)
    return text in ("1", "true") if element.tag in _FLAGS else text
