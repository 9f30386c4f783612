"""The signed tokens on a card's buttons. A token names one choice on one delivery of one request, and grants nothing.

Format: `KEY_ID.DELIVERY.CHOICE.ISSUED_AT.NONCE.MAC`. The HMAC-SHA-256 covers those fields, and also
the request's version and fingerprint.

Once there are values to agree to, `.MARK` follows; see `first_vote.py`. It is not signed, so that a platform can take
it off a card that has no room for them. It claims only what the tapper could claim by typing the values.
"""

import hmac
import re
import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from nodgate_engine.approvals import first_vote
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Choice
from nodgate_engine.keys import SigningKey

_FORMAT = re.compile(
    r"([0-9a-f]{8})\.(req_[0-9a-f]{1,64}-[0-9a-f]{1,16})\.(approve|reject|respond)"
    r"\.([1-9][0-9]{0,11})\.([0-9a-f]{16})\.([0-9a-f]{64})"
    rf"(?:\.([0-9a-f]{{{first_vote.MARK_LENGTH}}}))?"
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
    mark: str = ""
    """Of the first vote, if its card showed that vote's values."""

    @property
    def request_id(self) -> str:
        return self.delivery_id.partition("-")[0]


def mint(keys: Sequence[SigningKey], request: Request, delivery_id: str, choice: Choice, now: float) -> str:
    """A new token, signed with the first key."""
    unsigned = Token(keys[0].id, delivery_id, choice, int(now), secrets.token_hex(8), "")
    return _written(unsigned._replace(mac=_mac(keys[0], unsigned, request), mark=first_vote.mark(request)))


def unmarked(text: str) -> str:
    """The same token, for a card that does not show the first approver's values."""
    token = parse(text)
    return _written(token._replace(mark="")) if token else text


def parse(text: object) -> Token | None:
    """None unless it has the form of a token. The signature is not checked."""
    match = _FORMAT.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        return None
    key_id, delivery_id, choice, issued_at, nonce, mac, mark = match.groups()
    return Token(key_id, delivery_id, cast(Choice, choice), int(issued_at), nonce, mac, mark or "")


def verify(keys: Sequence[SigningKey], token: Token, request: Request, now: float, ttl: float) -> TokenStatus:
    """Whether we made this token for this request, and less than `ttl` seconds ago."""
    key = next((key for key in keys if key.id == token.key_id), None)
    if key is None:
        return "stale"  # its key was retired: it decides nothing, but its card must not become a dead end
    if not hmac.compare_digest(_mac(key, token, request), token.mac):
        return "forged"
    return "fresh" if -_CLOCK_SKEW <= now - token.issued_at <= ttl else "stale"


def _written(token: Token) -> str:
    return ".".join(map(str, token)).removesuffix(".")


def _mac(key: SigningKey, token: Token, request: Request) -> str:
    own = (token.key_id, token.delivery_id, token.choice, token.issued_at, token.nonce)
    signed = "\n".join(map(str, (*own, request.id, request.version, request.fingerprint)))
    return hmac.digest(key.for_tokens, signed.encode(), "sha256").hex()
