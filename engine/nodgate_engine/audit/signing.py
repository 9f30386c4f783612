"""Ed25519 signatures, as compact JWS, that anyone can check against the published JWKS."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from joserfc import jws
from joserfc.errors import JoseError, SecurityWarning
from joserfc.jwk import KeySet, OKPKey

from nodgate_engine.errors import Invalid
from nodgate_engine.keys import SigningKey
from nodgate_engine.values import dump_json, parse_json

# RFC 9864 renames this algorithm `Ed25519`, which the libraries that receivers use do not all know.
_ALGORITHM = "EdDSA"
warnings.filterwarnings("ignore", message="EdDSA is deprecated", category=SecurityWarning)
_REGISTRY = jws.JWSRegistry(algorithms=[_ALGORITHM])


class Signer:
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
        header = {"alg": _ALGORITHM, "kid": self._keys[0].kid, "typ": kind}
        return jws.serialize_compact(header, dump_json(claims), self._keys[0], registry=_REGISTRY)


def verified(signed: str, kind: str, jwks: Any) -> dict[str, Any]:
    try:
        message = jws.deserialize_compact(signed, KeySet.import_key_set(jwks), registry=_REGISTRY)
    except (JoseError, ValueError, KeyError, TypeError) as error:
        raise Invalid(f"the signature does not verify under these keys ({error})") from None
    if message.protected.get("typ") != kind:
        raise Invalid(f"this is a {message.protected.get('typ')}, not a {kind}")
    claims: dict[str, Any] = parse_json(message.payload)
    return claims
