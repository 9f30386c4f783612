"""Whoever could not decide under a policy from this sign-in may not hand the decision to someone else either."""

from collections.abc import Collection
from typing import Literal

from nodgate_engine.approvals import chat_state
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.errors import Forbidden
from nodgate_engine.store import Tx

Why = Literal["chat-sign-in", "sign-in-again"]
_MESSAGES = {
    "chat-sign-in": "external resume is off for policy `{}`, so a sign-in through a chat account cannot do this",
    "sign-in-again": "policy `{}` needs a recent sign-in to the console; do this there, or name only other policies",
}


class WeakSignIn(Forbidden):
    def __init__(self, why: Why, policy: str) -> None:
        super().__init__(_MESSAGES[why].format(policy))
        self.why, self.policy = why, policy


def check(tx: Tx, rules: Rules, actor: Actor, policies: Collection[str]) -> None:
    if actor.via == "cli":  # it can edit the configuration anyway
        return
    for name in policies:
        if chat_state.distrusts(tx, rules, actor, name):
            raise WeakSignIn("chat-sign-in", name)
    for name in policies:
        within = rules.policies[name].signed_in_within
        if within and tx.now - (actor.signed_in_at or 0) > within:
            raise WeakSignIn("sign-in-again", name)
