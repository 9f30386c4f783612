"""Makes and checks the hashes of local accounts."""

import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

SHORTEST = 12
LONGEST = 1024


def hash_password(password: str) -> str:
    return PasswordHasher().hash(_normalised(password))


def matches(password_hash: str, password: str) -> bool:
    try:
        return PasswordHasher().verify(password_hash, _normalised(password))
    except VerificationError:
        return False


def _normalised(password: str) -> bytes:
    # Keyboards differ in how they spell an accent.
    return unicodedata.normalize("NFC", password).encode()
