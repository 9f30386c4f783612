"""Schemathesis hooks that sign answers as a registered system, so that their bodies are read."""

import json
import secrets
import zlib
from pathlib import Path

import schemathesis
from http_message_signatures import HTTPMessageSigner, MappingKeyResolver, algorithms

from nodgate_bot.api.requests import SIGNED_ANSWER_PATH

_KNOWN = json.loads(Path("signing.json").read_text())  # written by the campaign
_SIGNER = HTTPMessageSigner(
    signature_algorithm=algorithms.HMAC_SHA256,
    key_resolver=MappingKeyResolver(public_keys={}, private_keys={"oa": _KNOWN["secret"].encode()}),
)


def _sign(request):
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    _SIGNER.sign(request, key_id="oa", nonce=secrets.token_hex(16), body=body)
    return request


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path != SIGNED_ANSWER_PATH:
        return
    kwargs["auth"] = _sign
    fingerprint = _KNOWN["fingerprints"].get(str(case.path_parameters.get("id")))
    # No fuzzer guesses these two, so most calls are given them. The choice is not random, so that a seed repeats.
    if fingerprint and isinstance(case.body, dict) and zlib.crc32(ascii(case.body).encode()) % 4:
        case.body = case.body | {"fingerprint": fingerprint, "actor": "E-bob"}
