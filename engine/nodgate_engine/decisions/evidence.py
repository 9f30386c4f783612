"""One decision as a file that can be read as it is, and checked with nothing but a public key's fingerprint."""

import json
from collections.abc import Collection
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import ValidationError

from nodgate_engine import signed_files
from nodgate_engine.decisions.records import DecisionRecord
from nodgate_engine.errors import Invalid
from nodgate_engine.proofs import Signer
from nodgate_engine.values import dump_json, fingerprint, iso

FORMAT = "nodgate-evidence/1"
_KIND = "nodgate-evidence+jwt"


class Evidence(NamedTuple):
    decision: DecisionRecord
    issuer: str
    issued_at: str


def write(signer: Signer, issuer: str, now: float, decision: DecisionRecord, proof: str | None) -> bytes:
    """`proof` is the approval's own, which any JOSE library can check without this file."""
    contents = {"format": FORMAT, "decision": decision.model_dump(mode="json"), "proof": proof}
    claims = {"iss": issuer, "iat": int(now), "sub": decision.request, "sha256": fingerprint(contents)}
    return f"{dump_json(contents | {'signature': signed_files.signature(signer, _KIND, claims)}, indent=2)}\n".encode()


def verify_evidence(text: str, fingerprints: Collection[str]) -> Evidence:
    """Raises Invalid unless a trusted key signed exactly this. Only the JSON's spacing and escapes may differ."""
    try:
        contents = json.loads(text, object_pairs_hook=_without_repeats, parse_float=_exact_float)
        signature = contents.pop("signature")
        digest = fingerprint(contents)
    except (ValueError, ArithmeticError, RecursionError, AttributeError, KeyError, TypeError):
        raise Invalid("it is not an evidence file as the gateway writes them, or it has been cut short") from None
    claims = signed_files.trusted_claims(signature, _KIND, fingerprints)
    if claims["sha256"] != digest:
        raise Invalid("it has been changed since it was signed")
    try:
        decision = DecisionRecord.model_validate(contents["decision"])
    except ValidationError:
        raise Invalid("a newer nodgate wrote it; upgrade this one to read it") from None
    return Evidence(decision, claims["iss"], iso(claims["iat"]))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a name that is given twice, a person could read one value and this check the other."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a name is repeated")
    return found


def _exact_float(text: str) -> float:
    """Digits that a double drops would be outside the digest."""
    number = float(text)
    if Decimal(text) != Decimal(repr(number)):
        raise ValueError("a number has more digits than were signed")
    return number
