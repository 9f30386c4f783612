"""WeCom's callback signature and encryption."""

import base64
import hashlib
import hmac
import os

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

_PADDING = PKCS7(256)  # to 32 bytes, twice AES's block


class NotFromWeCom(ValueError):
    """The reason is for our log. The caller is never told which check failed."""


class Sealer:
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
        try:
            decryptor, unpadder = self._cipher.decryptor(), _PADDING.unpadder()
            padded = decryptor.update(base64.b64decode(ciphertext)) + decryptor.finalize()
            plain = unpadder.update(padded) + unpadder.finalize()
        except ValueError:
            raise NotFromWeCom("cannot decrypt; check `wecom.encoding_aes_key`") from None
        end = 20 + int.from_bytes(plain[16:20])
        if end > len(plain) or plain[end:] != self._receive_id:
            raise NotFromWeCom("meant for another company; check `wecom.corp_id`")
        return plain[20:end]

    def seal(self, message: bytes, prefix: bytes | None = None) -> str:
        plain = (prefix or os.urandom(16)) + len(message).to_bytes(4) + message + self._receive_id
        padder, encryptor = _PADDING.padder(), self._cipher.encryptor()
        padded = padder.update(plain) + padder.finalize()
        return base64.b64encode(encryptor.update(padded) + encryptor.finalize()).decode()
