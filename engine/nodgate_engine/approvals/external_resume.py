"""Whether votes and sign-ins from outside the gateway count now.

External resume is deciding from chat or through an outside system. It is turned off when an account there may have
been stolen. This reads that switch. `chat_switch` throws it, and stands apart as it needs the cards to do so.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.approvals.requests import Vote
from nodgate_engine.errors import Forbidden
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, switches
from nodgate_engine.teams import UNNAMED
from nodgate_engine.values import Record, parse_json

WeakSignInReason = Literal["chat-sign-in", "sign-in-again"]


class TurnedOff(Record):
    """Who turned it off for a team, when and why."""

    by: str
    reason: str
    at: float


def teams_off(tx: Tx) -> dict[str, TurnedOff]:
    stored = switches.get(tx, switches.TEAMS_EXTERNAL_RESUME_OFF)
    return {team: TurnedOff.model_validate(each) for team, each in parse_json(stored).items()} if stored else {}


def is_off(tx: Tx, team: str | None = None) -> bool:
    """Whether an admin has turned it off for the gateway, or for just this team. The configuration may have too."""
    if team is not None:
        return team in teams_off(tx)
    return switches.get(tx, switches.EXTERNAL_RESUME_OFF) is not None


def in_force(tx: Tx, rules: Rules) -> Rules:
    """The rules, with the admins' switches applied. A team's switch acts on each of its policies."""
    if not rules.external_resume:
        return rules
    if is_off(tx):
        return replace(rules, external_resume=False)
    off = teams_off(tx)
    if not off:
        return rules
    policies = {
        name: policy.model_copy(update={"external_resume": False}) if policy.team in off else policy
        for name, policy in rules.policies.items()
    }
    return replace(rules, policies=policies)


def distrusts(tx: Tx, rules: Rules, actor: Actor, policy: str | None = None, *, teams: Collection[str] = ()) -> bool:
    """Whether the actor signed in through a chat account, and that does not count now.

    That is so everywhere, or else under this policy, or in one of these teams.
    """
    if actor.signed_in_with is None or rules.chat_sign_in_decides:
        return False
    if any(is_off(tx, team) for team in teams):
        return True
    rules = in_force(tx, rules)
    return not (rules.external_resume if policy is None else rules.resumes_externally(policy))


def voids(tx: Tx, rules: Rules, vote: Vote, policy: str) -> bool:
    """Whether the vote came from outside, and external resume has been off at any time since."""
    actor = vote.actor
    signed_in_through_chat = actor.signed_in_with and not rules.chat_sign_in_decides
    if not (actor.in_chat or actor.asserted or signed_in_through_chat):
        return False
    if not in_force(tx, rules).resumes_externally(policy):
        return True
    return vote.at <= last_off(tx).get(policy, float("-inf"))


def last_off(tx: Tx) -> dict[str, float]:
    """When external resume was last seen to be off, by policy."""
    found: dict[str, float] = parse_json(switches.get(tx, switches.EXTERNAL_RESUME_LAST_OFF) or "{}")
    return found


class WeakSignIn(Forbidden):
    """This sign-in could not vote under the policy."""

    def __init__(self, why: WeakSignInReason, policy: str) -> None:
        if why == "chat-sign-in":
            problem = message(
                "external resume is off for policy `{policy}`, so a sign-in through a chat account cannot do this",
                policy=policy,
            )
        else:
            problem = message(
                "policy `{policy}` needs a recent sign-in to the console; do this there, or name only other policies",
                policy=policy,
            )
        super().__init__(problem)
        self.why = why
        self.policy = policy


def names_as_approver(rules: Rules, policy: Policy, person: str) -> bool:
    """Whether the policy names them, by name, account or role. Only a directory knows who is in a group."""
    key = rules.identify(person).key
    entries = policy.all_approvers
    return any(each.key == key for entry in entries for each in rules.people_named_by(entry, policy.team))


def policies_within_reach(rules: Rules, person: str) -> list[str]:
    """What a delegation of all their votes rests on. A team in which they have no vote has no say in it."""
    policies = rules.policies
    teams = {each.team for each in policies.values() if each.uses_groups or names_as_approver(rules, each, person)}
    return [name for name, policy in policies.items() if policy.team in teams or policy.team == UNNAMED]


def require_recent_sign_in(tx: Tx, rules: Rules, actor: Actor, policies: Collection[str]) -> None:
    """Refuse to delegate or automate a policy from a sign-in that could not vote under it."""
    if actor.kind == "cli":  # it can edit the configuration anyway
        return
    for name in policies:
        if distrusts(tx, rules, actor, name):
            raise WeakSignIn("chat-sign-in", name)
    for name in policies:
        if rules.policies[name].needs_new_sign_in(actor, tx.now):
            raise WeakSignIn("sign-in-again", name)
