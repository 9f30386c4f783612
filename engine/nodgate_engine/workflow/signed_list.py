"""The signed list of workflow files. Where signers are configured, no file outside it loads."""

import base64
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from nodgate_engine.values import Setting, fingerprint, sha256
from nodgate_engine.workflow.document import BadFile, Fault, read_text

FILE_NAME = "signed.json"
_SIGN = "run `nodgate sign`"


class _Written(Setting):
    workflows: dict[str, str]
    signature: str


@dataclass(frozen=True)
class SignedList:
    hashes: Mapping[str, str]
    """By file name."""
    faults: Sequence[Fault] = ()
    """Why the list itself was refused."""

    def objections(self, path: Path, source: str) -> Sequence[Fault]:
        if self.faults:
            return self.faults
        if path.name not in self.hashes:
            return [Fault(str(path), 1, f"no file of this name is in the signed list; review it, then {_SIGN}")]
        if self.hashes[path.name] != sha256(source):
            return [Fault(str(path), 1, f"the file has changed since it was signed; review it, then {_SIGN}")]
        return ()


def read(folder: Path, signers: Sequence[str]) -> SignedList:
    """A list that cannot be trusted admits nothing."""
    path = folder / FILE_NAME
    try:
        written = _Written.model_validate_json(read_text(path))
        signature = base64.b64decode(written.signature, validate=True)
    except BadFile as bad:
        problem = f"{bad.faults[0].message}, or {_SIGN}"
    except ValueError:
        problem = f"the list is damaged; {_SIGN}"
    else:
        message = _message(written.workflows)
        for signer in signers:
            with suppress(InvalidSignature):
                public_key(signer).verify(signature, message)
                return SignedList(written.workflows)
        problem = f"the list was altered, or its key is not in `workflow_signers`; {_SIGN} with a key that is"
    return SignedList({}, [Fault(str(path), 1, f"no workflow loads without a sound signed list: {problem}")])


def text_of(hashes: Mapping[str, str], key: Ed25519PrivateKey) -> str:
    signature = base64.b64encode(key.sign(_message(hashes))).decode()
    return json.dumps({"workflows": dict(hashes), "signature": signature}, indent=2, ensure_ascii=False) + "\n"


def signer_of(key: Ed25519PrivateKey) -> str:
    """The middle line of what `openssl pkey -pubout` prints."""
    return base64.b64encode(key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()


def public_key(signer: str) -> Ed25519PublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        key = load_der_public_key(base64.b64decode(signer, validate=True))
        if isinstance(key, Ed25519PublicKey):
            return key
    raise ValueError("write the Ed25519 public key that `nodgate sign` prints")


def _message(hashes: Mapping[str, str]) -> bytes:
    # Labelled, so that nothing else which the key has signed can pass for a list.
    return f"nodgate workflows v1 {fingerprint(dict(hashes))}".encode()
