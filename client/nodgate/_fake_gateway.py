"""The gateway's routes for direct approvals, in memory, for FakeApprover."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from joserfc import jws
from joserfc.jwk import OKPKey

from nodgate._client import Answer, Send
from nodgate.proofs import _CLAIM, _REGISTRY, _action_digest

ISSUER = "https://nodgate.invalid"


@dataclass
class Asked:
    """One request, and what became of it."""

    name: str
    arguments: dict[str, Any]
    """As the approver was first shown them: a secret one is `[secret]`."""
    title: str
    message: str
    policy: str
    on_behalf_of: list[str]
    status: str = "pending"
    edits: dict[str, Any] = field(default_factory=dict)
    claimed: bool = False
    outcome: str | None = None
    problem: str | None = None
    result: Any = None


@dataclass
class Request:
    id: str
    body: dict[str, Any]
    asked: Asked
    by: str = ""
    note: str = ""

    def state(self) -> dict[str, Any]:
        asked, decided = self.asked, self.asked.status in ("approved", "rejected")
        return {
            "id": self.id,
            "status": asked.status,
            "fingerprint": _action_digest(self.id, asked.name, asked.arguments | asked.edits),
            "url": f"{ISSUER}/requests/{self.id}",
            "policy": asked.policy,
            "title": asked.title,
            "action": {"name": asked.name, "arguments": asked.arguments | asked.edits},
            "votes": [{"by": self.by}] if decided else [],
            "reason": self.note,
            "supersededBy": None,
            "edited": bool(asked.edits),
            "claimed": asked.claimed,
            "outcome": asked.outcome,
            "result": asked.result,
            "problem": asked.problem,
        }


class FakeGateway:
    def __init__(self) -> None:
        self.requests: dict[str, Request] = {}
        self.key = OKPKey.generate_key("Ed25519", auto_kid=True)
        self._by_key: dict[str, Request] = {}

    def handle(self, send: Send) -> Request | Answer:
        """A request stands for an answer that gives its state."""
        body = json.loads(send.body or b"{}")
        if send.path == "/api/approvals":
            return self._ask(body, send.headers["Idempotency-Key"], send.headers.get("Idempotency-Fingerprint"))
        approval_id, _, verb = send.path.partition("?")[0].removeprefix("/api/approvals/").partition("/")
        if (request := self.requests.get(approval_id)) is None:
            return Answer(404, {"message": f"there is no approval {approval_id}"})
        asked = request.asked
        if verb == "claim":
            return self._claim(request, body["action"])
        if verb == "outcome" and not asked.claimed:
            return Answer(409, {"message": "this approval has not been claimed, so it has no outcome"})
        if verb == "outcome" and asked.outcome in (None, "unknown"):
            asked.outcome, asked.problem = body["outcome"], body["reason"] or None
            asked.result = body["result"] if asked.outcome == "succeeded" else None
        if verb == "cancel" and asked.status in ("pending", "approved") and not asked.claimed:
            asked.status = "cancelled"
        return request

    def _ask(self, body: dict[str, Any], key: str, fingerprint: str | None) -> Request | Answer:
        body["compared"] = [body["action"]["name"], fingerprint] if fingerprint else body["action"]
        if earlier := self._by_key.get(key):
            same = all(_same(earlier.body[part], body[part]) for part in ("compared", "title", "message", "editable"))
            return earlier if same else Answer(409, {"message": "this Idempotency-Key was used with another body"})
        action = body["action"]
        arguments, secret = action["arguments"], set(action["secret"])
        if unknown := (secret | set(body["editable"])) - arguments.keys():
            return Answer(400, {"message": f"`{min(unknown)}` is not one of the arguments"})
        if both := secret & set(body["editable"]):
            return Answer(400, {"message": f"`{min(both)}` is secret, so an approver could not see it to edit it"})
        shown = {name: "[secret]" if name in secret else value for name, value in arguments.items()}
        policy = body["policy"] or "default"
        asked = Asked(action["name"], shown, body["title"], body["message"] or "", policy, body["onBehalfOf"])
        request = Request(f"fake-{len(self.requests) + 1}", body, asked)
        self.requests[request.id] = self._by_key[key] = request
        return request

    def _claim(self, request: Request, action: dict[str, Any]) -> Answer:
        asked = request.asked
        approved = request.body["action"]["arguments"] | asked.edits
        if asked.claimed or asked.status != "approved":
            reason = "claimed" if asked.claimed else "status"
            return Answer(409, {"reason": reason, "message": "this approval cannot be claimed"})
        if not _same([action["name"], action["arguments"]], [asked.name, approved]):
            return Answer(409, {"reason": "action", "message": "this is not the action that was approved"})
        asked.claimed, now = True, int(time.time())
        proof_id = f"{request.id}-{self.key.kid}"
        claims = {
            "iss": ISSUER,
            "jti": proof_id,
            "iat": now,
            "exp": now + 300,
            "action": asked.name,
            "action_sha256": _action_digest(proof_id, asked.name, approved),
            "approvals": [{"request": request.id, "policy": asked.policy, "approvers": [{"name": request.by}]}],
        }
        header = {"alg": "EdDSA", "kid": self.key.kid, "typ": _CLAIM}
        return Answer(200, {"proof": jws.serialize_compact(header, json.dumps(claims), self.key, registry=_REGISTRY)})


def _same(one: object, other: object) -> bool:
    return _action_digest("", "", {"": one}) == _action_digest("", "", {"": other})
