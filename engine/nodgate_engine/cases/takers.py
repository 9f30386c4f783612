"""One person takes a case, so that two operators do not settle it in two ways. Call with the run locked."""

from sqlalchemy import select

from nodgate_engine.access import Principal, Resource, may
from nodgate_engine.approvals import suspensions
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import Conflict
from nodgate_engine.messages import message
from nodgate_engine.operations import cases
from nodgate_engine.operations.cases import Case
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, tables
from nodgate_engine.values import iso


def taker_of(tx: Tx, rules: Rules, taken_by: str | None, team: str) -> str | None:
    """Whoever took it, unless they could no longer settle it: they are removed, suspended or without the role."""
    person = rules.people.get(taken_by or "")
    if person is None or suspensions.current(tx).person(person):
        return None
    signed_in = Principal.of(rules, Actor.from_console(person.key, ""))
    return person.key if may(signed_in, "case.command", Resource("case", team=team)) else None


def take(tx: Tx, rules: Rules, case: Case, team: str, principal: Principal, taken_from: str | None) -> None:
    """To take it over, `taken_from` must name whoever has it now. So of two who try at once, one is refused."""
    if case.state == "closed":
        raise Conflict(message("the case is closed, so there is nothing to take"))
    me = _key_of(principal)
    taker = taker_of(tx, rules, case.taken_by, team)
    if taker == me:
        return
    if taker and taker != rules.identify(taken_from or "").key:
        raise _taken(rules, taker)
    case.taken_by = me
    _record(tx, case, principal, "take", "case.taken", taker)


def give_back(tx: Tx, rules: Rules, case: Case, team: str, principal: Principal) -> None:
    taker = taker_of(tx, rules, case.taken_by, team)
    if taker is None:
        return
    if taker != _key_of(principal):
        raise _taken(rules, taker)
    case.taken_by = None
    _record(tx, case, principal, "give-back", "case.given_back", None)


def require_free(tx: Tx, rules: Rules, case: Case, team: str, principal: Principal, *, whole_run: bool) -> None:
    """Refuse a command on someone else's case. One that acts on the `whole_run` would reach its other cases too."""
    me = _key_of(principal)
    taker = taker_of(tx, rules, case.taken_by, team)
    if taker and taker != me:
        raise _taken(rules, taker)
    if not whole_run:
        return
    table = tables.cases
    taken = select(table.c.id, table.c.taken_by).where(table.c.run_id == case.run_id, table.c.taken_by != me)
    for other in tx.rows(taken):
        if taker := taker_of(tx, rules, other["taken_by"], team):
            raise Conflict(
                message(
                    "this acts on the whole run, and {name} has taken its case {case}; ask them, or take that over",
                    name=rules.name_of(taker),
                    case=other["id"],
                ),
                "taken",
            )


def _key_of(principal: Principal) -> str:
    return principal.person.key if principal.person else principal.actor.principal


def _taken(rules: Rules, taker: str) -> Conflict:
    return Conflict(
        message("{name} has taken this case; ask them, or take it over", name=rules.name_of(taker)), "taken"
    )


def _record(tx: Tx, case: Case, principal: Principal, command: str, kind: str, taken_from: str | None) -> None:
    """The version stays, as nothing that a command rests on has changed."""
    entry = {"command": command, "reason": "", "evidence": "", "outcome": None, "from": taken_from}
    case.history.append(entry | {"by": _key_of(principal), "at": iso(tx.now), "digest": None, "key": None})
    cases.save(tx, case)
    tx.audit(kind, case.run_id, case=case.id, actor=principal.actor, taken_from=taken_from)
