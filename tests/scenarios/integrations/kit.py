"""The manual's own snippets, and a signer written from RFC 9421 that shares nothing with the gateway's library."""

import hashlib
import hmac
import json
import re
import secrets
from base64 import b64encode

from nodgate_engine.workflow.document import Document
from tests.support.paths import ROOT

WHSEC = "whsec_" + b64encode(b"the first secret of a receiver!!").decode()
OA_SECRET = "the-shared-secret-of-the-oa-system"


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def settings_in(page, index=0):
    return Document(snippets(page, "yaml")[index], page).data


def code_in(page):
    names = {}
    exec(snippets(page, "python")[0], names)
    return names


def signed(rig, request, *, system="oa", sign=None, base=None, covers=None, params=None, **answer):
    """The path, body and headers of an answer to the request's row."""
    said = {"fingerprint": request["fingerprint"], "actor": "E-bob", "approved": True, "externalId": "T1"}
    body, path = json.dumps(said | answer).encode(), f"/api/requests/{request['id']}/answer"
    digest = f"sha-256=:{b64encode(hashlib.sha256(body).digest()).decode()}:"
    values = {"@method": "POST", "@target-uri": (base or rig.url) + path, "content-digest": digest}
    covers = covers or list(values)
    params = {"created": int(rig.clock()), "keyid": system, "nonce": secrets.token_hex(16)} | (params or {})
    listed = f"({' '.join(map(json.dumps, covers))})"
    listed += "".join(f";{name}={json.dumps(value)}" for name, value in params.items() if value is not None)
    text = "\n".join([*(f'"{name}": {values[name]}' for name in covers), f'"@signature-params": {listed}']).encode()
    signature = sign(text) if sign else hmac.digest(OA_SECRET.encode(), text, "sha256")
    headers = {"Signature-Input": f"sig={listed}", "Signature": f"sig=:{b64encode(signature).decode()}:"}
    return path, body, headers | {"Content-Digest": digest}


async def send(rig, path, body, headers):
    """The status, and the reason or the request's status."""
    answer = await rig.call("POST", path, data=body, headers=headers, key=None)
    return answer.status, answer.body.get("reason", answer.body.get("status"))
