"""One person delegates their vote to another, until a set time."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from nodgate_engine.approvals import external_resume, suspensions
from nodgate_engine.approvals.policy import ADMINS, Rules
from nodgate_engine.errors import Forbidden, Invalid, NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, seals
from nodgate_engine.store.tables import delegations
from nodgate_engine.values import Record, iso, new_id

LONGEST = 90 * 86400

_ACTIVE = select(delegations).where(delegations.c.ends_at > bindparam("now")).order_by(delegations.c.id)


class Delegation(Record):
    id: str
    grantor: str
    delegate: str
    policies: tuple[str, ...]
    """Empty for all of them."""
    ends_at: float


def active(tx: Tx, policy: str | None = None) -> list[Delegation]:
    """The delegations in force, or those that cover one policy. One without a genuine seal counts for nothing."""
    found = (
        Delegation.model_validate(row)
        for row in tx.rows(_ACTIVE, now=tx.now)
        if seals.covers(tx, row["seal"], _digest(row))
    )
    return [each for each in found if policy is None or not each.policies or policy in each.policies]


def grant(
    tx: Tx,
    rules: Rules,
    actor: Actor,
    grantor: str,
    delegate: str,
    seconds: float,
    policies: Sequence[str] = (),
) -> Delegation:
    """Let `delegate` vote for `grantor`, under these policies or all. It replaces any earlier one between them."""
    _require_grantor(rules, actor, grantor)
    for name in (grantor, delegate):
        if name not in rules.people:
            raise Invalid(message("`{name}` is not under `people`; both sides of a delegation must be", name=name))
    if grantor == delegate:
        raise Invalid(message("name someone else to delegate to"))
    if not 0 < seconds <= LONGEST:
        raise Invalid(message("a delegation lasts more than 0s and at most 90d"))
    if unknown := set(policies) - rules.policies.keys():
        raise Invalid(message("there is no policy `{policy}`", policy=min(unknown)))
    covered = policies or external_resume.policies_within_reach(rules, grantor)
    external_resume.require_recent_sign_in(tx, rules, actor, covered)
    suspensions.hold_off(tx)
    for name in (grantor, delegate):
        if suspensions.current(tx).person(rules.people[name]):
            raise Invalid(message("`{name}` is suspended, so cannot be a side of a delegation", name=name))
    tx.lock_name(f"delegations of {grantor}")
    # Two people have one delegation between them, so that ending it ends the delegate's right.
    earlier = [each.id for each in active(tx) if (each.grantor, each.delegate) == (grantor, delegate)]
    tx.execute(delete(delegations).where(delegations.c.id.in_(earlier)))
    made = Delegation(
        id=earlier[0] if earlier else new_id("dlg"),
        grantor=grantor,
        delegate=delegate,
        policies=tuple(policies),
        ends_at=tx.now + seconds,
    )
    through_chat = actor.signed_in_with is not None and not rules.chat_sign_in_decides
    tx.execute(insert(delegations), **dict(made), through_chat=through_chat, seal=seal_row(tx, dict(made)))
    tx.audit(
        "delegation.granted",
        None,
        team=_team_of(rules, made),
        actor=actor,
        **dict(made) | {"ends_at": iso(made.ends_at)},
    )
    return made


def revoke(tx: Tx, rules: Rules, actor: Actor, delegation_id: str) -> None:
    """End a delegation now. Its grantor may, and so may an admin in the console."""
    found = next((each for each in active(tx) if each.id == delegation_id), None)
    if found is None:
        raise NotFound(message("there is no delegation {delegation} in force", delegation=delegation_id))
    is_admin_in_console = actor.kind == "console" and rules.identify(actor.principal).is_among(ADMINS)
    if not is_admin_in_console:
        _require_grantor(rules, actor, found.grantor)
    same_pair = (delegations.c.grantor == found.grantor) & (delegations.c.delegate == found.delegate)
    tx.execute(update(delegations).where(same_pair, delegations.c.ends_at > tx.now).values(ends_at=tx.now))
    tx.audit(
        "delegation.revoked",
        None,
        team=_team_of(rules, found),
        actor=actor,
        id=found.id,
        grantor=found.grantor,
        delegate=found.delegate,
    )


def end_those_made_through_chat(tx: Tx, policies: Collection[str] | None = None) -> None:
    """Whoever stole a chat account could have made these. With `policies`, only those that cover one of them."""
    for row in tx.rows(_ACTIVE.where(delegations.c.through_chat), now=tx.now):
        if policies is None or not row["policies"] or not set(policies).isdisjoint(row["policies"]):
            end(tx, row, reason="external resume is off")


def end(tx: Tx, row: dict[str, Any], **why: Any) -> None:
    """End the delegation of this row, checking nobody's right to. `why` goes into the audit entry."""
    tx.execute(update(delegations).where(delegations.c.id == row["id"]).values(ends_at=tx.now))
    names = {name: row[name] for name in ("id", "grantor", "delegate")}
    tx.audit("delegation.revoked", None, **names, **why)


def seal_row(tx: Tx, row: dict[str, Any]) -> str:
    return seals.make(tx, _digest(row))


def _team_of(rules: Rules, delegation: Delegation) -> str | None:
    """Whose audit entry it is: a team's if it names only that team's policies, and otherwise the gateway's."""
    teams = {rules.teams.of_policy(name) for name in delegation.policies}
    return teams.pop() if rules.teams.named and len(teams) == 1 else None


def _digest(row: dict[str, Any]) -> str:
    return seals.digest("delegation", *(row[name] for name in ("id", "grantor", "delegate", "policies", "ends_at")))


def _require_grantor(rules: Rules, actor: Actor, grantor: str) -> None:
    # An admin's key is not enough: it could hand every vote to accomplices.
    if actor.kind != "cli" and rules.identify(actor.principal).key != grantor:
        raise Forbidden(message("only {person} can delegate or take back their own vote", person=grantor))
