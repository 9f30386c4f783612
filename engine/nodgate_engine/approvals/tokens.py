"""The signed tokens on a card's buttons. A token names one choice on one delivery of one request, and grants nothing.

Format: `KEY_ID.DELIVERY.CHOICE.ISSUED_AT.NONCE.MAC`. The HMAC-SHA-256 covers those fields, and also
the request's version and fingerprint.
"""

import hmac
import re
import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Choice
from nodgate_engine.keys import SigningKey

_FORMAT = re.compile(
    r"([0-9a-f]{8})\.(req_[0-9a-f]{1,64}-[0-9a-f]{1,16})\.(approve|reject|respond)"
    r"\.([1-9][0-9]{0,11})\.([0-9a-f]{16})\.([0-9a-f]{64})"
)
_CLOCK_SKEW = 60

TokenStatus = Literal["fresh", "stale", "forged"]


class Token(NamedTuple):
    key_id: str
    delivery_id: str
    choice: Choice
    issued_at: int
    nonce: str
    mac: str

    @property
    def request_id(self) -> str:
        return self.delivery_id.partition("-")[0]


def mint(keys: Sequence[SigningKey], request: Request, delivery_id: str, choice: Choice, now: float) -> str:
    """A new token, signed with the first key."""
    unsigned = Token(keys[0].id, delivery_id, choice, int(now), secrets.token_hex(8), "")
    return ".".join(map(str, unsigned._replace(mac=_mac(keys[0], unsigned, request))))


def parse(text: object) -> Token | None:
    """None unless it has the form of a token. The signature is not checked."""
    match = _FORMAT.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        return None
    key_id, delivery_id, choice, issued_at, nonce, mac = match.groups()
    return Token(key_id, delivery_id, cast(Choice, choice), int(issued_at), nonce, mac)


def verify(keys: Sequence[SigningKey], token: Token, request: Request, now: float, ttl: float) -> TokenStatus:
    """Whether we made this token for this request, and less than `ttl` seconds ago."""
    key = next((key for key in keys if key.id == token.key_id), None)
    if key is None:
        return "stale"  # its key was retired: it decides nothing, but its card must not become a dead end
    if not hmac.compare_digest(_mac(key, token, request), token.mac):
        return "forged"
    return "fresh" if -_CLOCK_SKEW <= now - token.issued_at <= ttl else "stale"


def _mac(key: SigningKey, token: Token, request: Request) -> str:
    own = (token.key_id, token.delivery_id, token.choice, token.issued_at, token.nonce)
    signed = "\n".join(map(str, (*own, request.id, request.version, request.fingerprint)))
    return hmac.digest(key.for_tokens, signed.encode(), "sha256").hex()
