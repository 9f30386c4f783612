"""Signed statements that a request was approved, and that a write is the one it covers."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from joserfc import jws
from joserfc.errors import InvalidKeyIdError, JoseError, SecurityWarning
from joserfc.jwk import KeySet, OKPKey

from nodgate_engine.approvals.audit_details import amount_details, file_details
from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import Invalid
from nodgate_engine.keys import SigningKey
from nodgate_engine.operations.records import Operation
from nodgate_engine.ports import Prover
from nodgate_engine.values import dump_json, fingerprint, iso, parse_json, sha256

# RFC 9864 renames this algorithm `Ed25519`, which the libraries that receivers use do not all know.
_ALGORITHM = "EdDSA"
warnings.filterwarnings("ignore", message="EdDSA is deprecated", category=SecurityWarning)
_REGISTRY = jws.JWSRegistry(algorithms=[_ALGORITHM])

APPROVAL = "nodgate-approval+jwt"
WRITE = "nodgate-write+jwt"
CLAIM = "nodgate-claim+jwt"
_WRITE_LIFETIME = 300


class Signer:
    """Makes Ed25519 signatures, as compact JWS, that anyone can check against the published JWKS."""

    def __init__(self, keys: Sequence[SigningKey]) -> None:
        self._keys = [
            OKPKey.import_key(
                Ed25519PrivateKey.from_private_bytes(key.for_proofs),
                {"kid": key.id, "use": "sig", "alg": _ALGORITHM},
            )
            for key in keys
        ]

    def jwks(self) -> dict[str, Any]:
        return {"keys": [key.as_dict(private=False) for key in self._keys]}

    def sign(self, kind: str, claims: Mapping[str, Any]) -> str:
        return _signed(self._keys[0], kind, claims)

    def sign_with_each(self, kind: str, claims: Mapping[str, Any]) -> list[str]:
        """In the order of `jwks`."""
        return [_signed(key, kind, claims) for key in self._keys]

    def fingerprints(self) -> list[str]:
        return [key_fingerprint(key) for key in self.jwks()["keys"]]


def key_fingerprint(jwk: Mapping[str, Any]) -> str:
    """A public key's RFC 7638 thumbprint, in hexadecimal."""
    return fingerprint({name: jwk[name] for name in ("crv", "kty", "x")})


def _signed(key: OKPKey, kind: str, claims: Mapping[str, Any]) -> str:
    header = {"alg": _ALGORITHM, "kid": key.kid, "typ": kind}
    return jws.serialize_compact(header, dump_json(claims), key, registry=_REGISTRY)


def verified(signed: str, kind: str, jwks: Any) -> dict[str, Any]:
    """The claims of a signed statement. Raises Invalid unless it is of that kind and one of these keys signed it."""
    try:
        message = jws.deserialize_compact(signed, KeySet.import_key_set(jwks), registry=_REGISTRY)
    except InvalidKeyIdError:
        raise Invalid(
            "the signature does not verify, as another key made it; if that key has been retired, give --keys the file"
            " that `nodgate audit keys` printed before"
        ) from None
    except (JoseError, ValueError, KeyError, TypeError) as error:
        raise Invalid(f"the signature does not verify under these keys ({error})") from None
    if message.protected.get("typ") != kind:
        raise Invalid(f"this is a {message.protected.get('typ')}, not a {kind}")
    claims: dict[str, Any] = parse_json(message.payload)
    return claims


def for_approval(signer: Signer, issuer: str, request: Request) -> str:
    """The proof of who approved a request, and which operations it covers."""
    operations = [action.operation_id for action in request.intent.actions]
    claims = {"iss": issuer, "sub": request.run_id, "jti": request.id, "iat": int(request.closed_at or 0)}
    return signer.sign(APPROVAL, claims | _approval(request) | {"operations": operations})


def for_write(signer: Signer, issuer: str, approvals: Sequence[Request], operation: Operation, now: float) -> Prover:
    """A function that signs the write as it leaves, once its connector has added the address."""

    def prove(method: str, url: str, body: bytes) -> str:
        address, _, query = url.partition("?")
        claims = {
            "iss": issuer,
            "sub": operation.run_id,
            "jti": operation.id,
            "compensates": operation.plan.undoes.operation if operation.plan.undoes else None,
            "iat": int(now),
            "exp": int(now) + _WRITE_LIFETIME,
            "htm": method,
            "htu": address,
            "query_sha256": sha256(query),  # a digest, as a query may hold a credential
            "body_sha256": hashlib.sha256(body).hexdigest(),
            "approvals": [_approval(request) for request in approvals],
        }
        return signer.sign(WRITE, claims)

    return prove


def for_claim(
    signer: Signer, issuer: str, request: Request, operation: Operation, caller: str, action: object, now: float
) -> str:
    """The proof for whoever claims a direct approval. It is never stored, so its digest can cover real secrets."""
    claims = {
        "iss": issuer,
        "sub": operation.run_id,
        "jti": operation.id,
        "iat": int(now),
        "exp": int(now) + _WRITE_LIFETIME,
        "caller": caller,
        "action": operation.plan.call.where,
        "action_sha256": fingerprint([operation.id, action]),
        "approvals": [_approval(request)],
    }
    return signer.sign(CLAIM, claims)


def _approval(request: Request) -> dict[str, Any]:
    return {
        "request": request.id,
        "fingerprint": request.fingerprint,
        "policy": request.policy,
        "policy_hash": request.intent.policy_hash,
        "approvers": [{"name": vote.name, "via": vote.actor.via, "at": iso(vote.at)} for vote in request.ballot.votes],
        **file_details(request),
        **amount_details(request),
    }
