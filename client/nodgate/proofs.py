"""For the service that receives a write: checks the gateway's proof that exactly this was approved."""

import hashlib
import json
import os
import re
import threading
import time
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rfc8785
from joserfc import jws
from joserfc.errors import JoseError, SecurityWarning
from joserfc.jwk import OKPKey

from nodgate._arguments import as_json
from nodgate._client import Client, Send
from nodgate._errors import NodgateError

__all__ = ["InvalidProof", "Proof", "Verifier"]

_WRITE = "nodgate-write+jwt"
_CLAIM = "nodgate-claim+jwt"
# The gateway signs with the algorithm name `EdDSA`, of which joserfc warns at each use.
warnings.filterwarnings("ignore", message="EdDSA is deprecated", category=SecurityWarning)
_REGISTRY = jws.JWSRegistry(algorithms=["EdDSA"])
_CHUNK = 256 * 1024
_KEEP_KEYS = 300.0
_BETWEEN_FETCHES = 5.0
_MALFORMED = (JoseError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


class InvalidProof(NodgateError):
    """Do not act. The message says why."""


@dataclass(frozen=True)
class Proof:
    id: str
    """The `jti`. Act on each once: a retry or a replay carries the same one."""
    approvers: tuple[str, ...]
    """Empty if the policy approved automatically."""
    claims: dict[str, Any] = field(repr=False)
    files: frozenset[str] = frozenset()
    """The SHA-256 of each file that the approvers were shown, in hexadecimal."""

    def require_file(self, content: bytes | os.PathLike[str]) -> None:
        """Raise InvalidProof unless these bytes, or those at this path, are a file that was approved."""
        if isinstance(content, bytes | bytearray | memoryview):
            digest = hashlib.sha256(content)
        else:
            digest = hashlib.sha256()
            with Path(content).open("rb") as file:
                while chunk := file.read(_CHUNK):
                    digest.update(chunk)
        if digest.hexdigest() not in self.files:
            raise InvalidProof("this is not one of the files that were approved")


class Verifier:
    """`issuer` is the gateway's public address. An approval must be under `policy`, or one of several.

    `keys` is a JWKS, or the address at which this service reaches the gateway; it defaults to the issuer.
    """

    def __init__(
        self,
        issuer: str,
        *,
        policy: str | Collection[str],
        keys: Mapping[str, Any] | str | None = None,
        leeway: float = 60.0,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._issuer = issuer.rstrip("/")
        self._leeway = leeway
        self._clock = clock
        self._policies = {policy} if isinstance(policy, str) else set(policy)
        if not self._issuer or keys == "":
            raise ValueError("give the gateway's address; is a variable unset?")
        self._gateway = None if isinstance(keys, Mapping) else _KeyFetcher(keys or issuer)
        self._keys = _import_keys(keys) if isinstance(keys, Mapping) else {}
        self._fetched_at = self._tried_at = float("-inf")
        self._lock = threading.Lock()

    def write(self, proof: str | None, method: str, url: str, body: bytes) -> Proof:
        """Check a `Nodgate-Proof` header against the request as it was sent: the whole address and the raw body."""
        address, _, query = url.partition("?")
        checked = self._verify(proof, _WRITE)
        for claim, part, value in (
            ("htm", "method", method),
            ("htu", "address", address),
            ("query_sha256", "query", hashlib.sha256(query.encode(errors="surrogatepass")).hexdigest()),
            ("body_sha256", "body", hashlib.sha256(body).hexdigest()),
        ):
            if checked.claims.get(claim) != value:
                raise InvalidProof(f"this proof is for a request with another {part}")
        return checked

    def claim(self, proof: str | None, name: str, arguments: Mapping[str, Any]) -> Proof:
        """Check a grant's proof against the action that is about to run, secret arguments included."""
        checked = self._verify(proof, _CLAIM)
        try:
            digest = _action_digest(checked.id, name, {key: as_json(key, value) for key, value in arguments.items()})
        except _MALFORMED:
            raise InvalidProof("these arguments are not a JSON object, so no proof covers them") from None
        if checked.claims.get("action_sha256") != digest:
            raise InvalidProof("this proof is for another action, or other arguments")
        return checked

    def _verify(self, proof: str | None, kind: str) -> Proof:
        if not proof:
            raise InvalidProof("there is no proof")
        try:
            header = jws.extract_compact(proof.encode(), registry=_REGISTRY).protected
            if header.get("typ") != kind:
                raise InvalidProof(f"this is not a {kind}")
            claims = json.loads(jws.deserialize_compact(proof, self._key(header["kid"]), registry=_REGISTRY).payload)
            if claims["iss"].rstrip("/") != self._issuer:
                raise InvalidProof(f"this proof was issued by {claims['iss']}, not by {self._issuer}")
            if not claims["iat"] - self._leeway <= self._clock() < claims["exp"] + self._leeway:
                raise InvalidProof("this proof has expired, or the two clocks differ")
            approvals = [each for each in claims["approvals"] if each["policy"] in self._policies]
            if not approvals:
                raise InvalidProof(f"this was not approved under the policy {' or '.join(sorted(self._policies))}")
            names = dict.fromkeys(person["name"] for each in approvals for person in each["approvers"])
            files = frozenset(digest for each in approvals for digest in each.get("files_sha256", ()))
            return Proof(claims["jti"], tuple(names), claims, files)
        except _MALFORMED:
            raise InvalidProof("this proof is malformed, or its signature is wrong") from None

    def _key(self, key_id: str) -> OKPKey:
        with self._lock:
            now = self._clock()
            wanted = key_id not in self._keys or now - self._fetched_at >= _KEEP_KEYS
            # Spaced out, or made-up key ids would have this service flood the gateway.
            if self._gateway and wanted and now - self._tried_at >= _BETWEEN_FETCHES:
                self._tried_at = now
                published = self._gateway.published_keys()
                if published is not None:
                    self._keys = published
                    self._fetched_at = now
            if self._gateway and now - self._fetched_at >= _KEEP_KEYS:
                raise InvalidProof(
                    "the gateway's keys could not be fetched; check its address, or pass a JWKS as `keys`"
                )
            if key_id not in self._keys:
                raise InvalidProof("this proof is signed with a key that is not one of the gateway's")
            return self._keys[key_id]


class _KeyFetcher(Client):
    """Fetches the gateway's public keys, which needs no API key."""

    def _headers(self, send: Send) -> dict[str, str]:
        return {}

    def published_keys(self) -> dict[str, OKPKey] | None:
        try:
            answer = self._send(Send("GET", "/.well-known/jwks.json", None, {}, 5.0))
            return _import_keys(answer.body) if answer.status == 200 else None
        except (NodgateError, ValueError):
            return None


def _import_keys(jwks: Mapping[str, Any]) -> dict[str, OKPKey]:
    try:
        return {key["kid"]: OKPKey.import_key(key) for key in jwks["keys"]}
    except _MALFORMED:
        raise ValueError("`keys` is not a JWKS of Ed25519 keys; `nodgate audit keys` prints one") from None


def _action_digest(proof_id: str, name: str, arguments: dict[str, Any]) -> str:
    action = {"name": name, "arguments": _spelt_out(arguments)}
    return hashlib.sha256(rfc8785.dumps([proof_id, action])).hexdigest()


def _spelt_out(value: Any) -> Any:
    """The value with integers that RFC 8785 would round written as the gateway writes them."""
    if isinstance(value, dict):
        return {f"${key}" if re.fullmatch(r"\$+integer", key) else key: _spelt_out(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_spelt_out(item) for item in value]
    return {"$integer": str(value)} if isinstance(value, int) and abs(value) >= 2**53 else value
