"""What evidence files and signed exports share: they carry their keys, and count only under a key that is trusted."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from nodgate_engine import proofs
from nodgate_engine.errors import Invalid
from nodgate_engine.proofs import Signer, key_fingerprint


def signature(signer: Signer, kind: str, claims: Mapping[str, Any]) -> dict[str, Any]:
    """Every configured key signs, so that during a rotation the old fingerprint and the new one both serve."""
    keys = signer.jwks()["keys"]
    return {"keys": keys, "jws": signer.sign_with_each(kind, {**claims, "keys": keys})}


def trusted_claims(signed: Any, kind: str, fingerprints: Collection[str]) -> dict[str, Any]:
    """The claims of a `signature`. Raises Invalid unless it is whole, and one of these keys signed it."""
    try:
        if signed.keys() != {"keys", "jws"}:
            raise ValueError
        pairs = list(zip(signed["keys"], signed["jws"], strict=True))
        statements = [proofs.verified(jws, kind, {"keys": [key]}) for key, jws in pairs]
        own = {key_fingerprint(key) for key, _ in pairs}
    except (AttributeError, KeyError, TypeError, ValueError, Invalid):
        raise Invalid("its signature has been changed") from None
    # All must agree, or a stranger's key could be added to vouch for other claims beside the trusted one's.
    if not statements or any(each != statements[0] or each.get("keys") != signed["keys"] for each in statements):
        raise Invalid("its signature has been changed")
    if own.isdisjoint(fingerprints):
        raise Invalid(
            "the key that you gave did not sign it. If the gateway's key has been rotated, give the one that was in"
            " use when the file was made; otherwise the file is not from that gateway"
        )
    return statements[0]


def read_fingerprint(typed: str) -> str:
    """A key's fingerprint, however it was grouped when it was copied."""
    digits = re.sub(r"[\s:-]", "", typed).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise Invalid("a key's fingerprint has 64 hexadecimal digits; copy all of it from Admin > Decisions")
    return digits


def fingerprints_in(jwks: Any) -> list[str]:
    try:
        found = [key_fingerprint(key) for key in jwks["keys"]]
    except (KeyError, TypeError, ValueError):
        found = []
    if not found:
        raise Invalid("that file holds no public keys; save `nodgate audit keys` or /.well-known/jwks.json")
    return found
