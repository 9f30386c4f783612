"""How people have decided under each policy, and the switch from supervised to automatic."""

from dataclasses import dataclass, field
from statistics import median

from sqlalchemy import select

from nodgate_engine.approvals.lifecycle import mode_of
from nodgate_engine.approvals.policy import Mode, Rules
from nodgate_engine.approvals.requests import Actor, Ballot
from nodgate_engine.errors import NotFound
from nodgate_engine.store import Tx, switches
from nodgate_engine.store.tables import requests
from nodgate_engine.workflow.document import suggestion


@dataclass
class Tally:
    policy: str
    mode: Mode
    approved: int = 0
    rejected: int = 0
    edited: int = 0
    expired: int = 0
    automatic: int = 0
    pending: int = 0
    waits: list[float] = field(default_factory=list)

    @property
    def approval_rate(self) -> float | None:
        """Of the requests that people answered, the share that they approved as it stood."""
        answered = self.approved + self.rejected + self.edited
        return self.approved / answered if answered else None

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None


def tallies(tx: Tx, rules: Rules, since: float) -> list[Tally]:
    found = {name: Tally(name, mode_of(tx, name, policy)) for name, policy in rules.policies.items()}
    columns = (requests.c.policy, requests.c.state, requests.c.ballot, requests.c.created_at)
    for row in tx.execute(select(*columns).where(requests.c.created_at >= since, requests.c.policy.in_(found))):
        _count(found[row.policy], row.state, Ballot.model_validate(row.ballot), row.created_at)
    return list(found.values())


def _count(tally: Tally, state: str, ballot: Ballot, created_at: float) -> None:
    if ballot.votes and ballot.votes[-1].actor.via == "policy":
        tally.automatic += 1
    elif state in ("approved", "rejected"):
        tally.approved += state == "approved"
        tally.rejected += state == "rejected"
        tally.waits.append(ballot.votes[-1].at - created_at)
    else:
        tally.edited += ballot.edited
        tally.expired += state == "expired"
        tally.pending += state == "pending"


def set_mode(tx: Tx, rules: Rules, actor: Actor, name: str, mode: Mode | None, reason: str) -> Mode:
    """Override the configuration's mode, or with None go back to it. Returns the mode now in force."""
    if name not in rules.policies:
        raise NotFound(f"there is no policy `{name}`{suggestion(name, rules.policies)}")
    before = mode_of(tx, name, rules.policies[name])
    switches.put(tx, f"mode:{name}", mode)
    after = mode or rules.policies[name].mode
    tx.audit("policy.mode_set", None, actor=actor, policy=name, before=before, after=after, reason=reason)
    return after
