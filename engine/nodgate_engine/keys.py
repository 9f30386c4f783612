"""The signing keys. The first signs and all verify, which is what makes rotation possible."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


@dataclass(frozen=True)
class SigningKey:
    id: str
    for_tokens: bytes = field(repr=False)
    for_proofs: bytes = field(repr=False)
    for_secrets: bytes = field(repr=False)
    for_seals: bytes = field(repr=False)


def derive_keys(secrets: Sequence[str]) -> tuple[SigningKey, ...]:
    """Turn each configured secret into an id and a separate key for each use."""

    def derive(secret: str, purpose: str) -> bytes:
        return HKDF(SHA256(), length=32, salt=None, info=f"nodgate {purpose}".encode()).derive(secret.encode())

    return tuple(
        SigningKey(
            id=derive(secret, "key id")[:4].hex(),
            for_tokens=derive(secret, "tokens"),
            for_proofs=derive(secret, "proofs"),
            for_secrets=derive(secret, "secrets"),
            for_seals=derive(secret, "seals"),
        )
        for secret in secrets
    )
