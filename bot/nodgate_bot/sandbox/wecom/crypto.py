"""Callback encryption and signatures."""

import base64
import hashlib
import os
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

PAD_BLOCK = 32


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
