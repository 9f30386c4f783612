"""Finds the decisions that match an auditor's filter, newest first."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Numeric, cast, func, literal_column, or_, select, tuple_

from nodgate_engine.approvals.amount_settings import plain
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.decisions.listing import names_person
from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message
from nodgate_engine.periods import ALL_TIME, Period
from nodgate_engine.store import Tx, tables

Part = Literal["approver", "delegator", "requester"]
WantedOutcome = Literal[
    "approved",
    "by-people",
    "automatic",
    "unsuccessful",
    "unfinished",
    "lapsed",
    "rejected",
    "expired",
    "cancelled",
    "superseded",
]
"""The four after `approved` are parts of it."""
Teams = frozenset[str] | None
"""None stands for every team."""

_MOST_OFFERED = 500
_MOST_NAMESAKES = 20
_ROW = tables.decisions.c
_RUN = tables.runs.c
_APPROVED = _ROW.outcome.in_(["approved", "automatic"])
# Each is spelled as its index is.
_UNSUCCESSFUL_RUNS = select(_RUN.id).where(_RUN.outcome != literal_column("'succeeded'"))
_LIVE_RUNS = select(_RUN.id).where(_RUN.finished_at.is_(None))
_OUTCOMES: dict[str, ColumnElement[bool]] = {
    "approved": _APPROVED,
    "by-people": _ROW.outcome == "approved",
    "unsuccessful": _APPROVED & _ROW.run_id.in_(_UNSUCCESSFUL_RUNS),
    "unfinished": _APPROVED & _ROW.run_id.in_(_LIVE_RUNS),
}


@dataclass(frozen=True, kw_only=True)
class DecisionFilter:
    period: Period = ALL_TIME
    team: str | None = None
    person: str = ""
    """A person's name, key or account, or an API key's name."""
    part: Part | None = None
    workflow: str = ""
    """A workflow's id, or the name of a direct approval's action."""
    outcome: WantedOutcome | None = None
    least: Decimal | None = None
    most: Decimal | None = None


class Place(NamedTuple):
    """Where a decision stands in the list."""

    decided_at: float
    request_id: str


def conditions(tx: Tx, rules: Rules, teams: Teams, wanted: DecisionFilter) -> list[ColumnElement[bool]]:
    """The filter in SQL, within these teams. The cheapest conditions come first."""
    found = [*_in_teams(teams), *wanted.period.conditions(_ROW.decided_at)]
    if wanted.team is not None:
        found.append(_ROW.team == wanted.team)
    if wanted.workflow:
        found.append(_of_workflow(wanted.workflow))
    if wanted.least is not None:
        found.append(_amount_is(operator.gt, wanted.least, on_postgres=tx.on_postgres))
    if wanted.most is not None:
        found.append(_amount_is(operator.lt, wanted.most, on_postgres=tx.on_postgres))
    if wanted.outcome:
        found.append(_OUTCOMES.get(wanted.outcome, _ROW.outcome == wanted.outcome))
    if wanted.person:
        found.append(_involves(rules, wanted.person, wanted.part))
    return found


def newest(tx: Tx, matching: Sequence[ColumnElement[bool]], after: Place | None, most: int) -> list[Place]:
    query = select(_ROW.decided_at, _ROW.request_id).where(*matching)
    if after:
        query = query.where(tuple_(_ROW.decided_at, _ROW.request_id) < tuple(after))
    rows = tx.execute(query.order_by(_ROW.decided_at.desc(), _ROW.request_id.desc()).limit(most))
    return [Place(row.decided_at, row.request_id) for row in rows]


def count(tx: Tx, matching: Sequence[ColumnElement[bool]]) -> int:
    return int(tx.execute(select(func.count()).select_from(tables.decisions).where(*matching)).scalar_one())


def workflows(tx: Tx, teams: Teams) -> list[str]:
    """The workflows and actions of the latest decisions, to choose from."""
    latest = select(_ROW.workflow_id).where(*_in_teams(teams)).order_by(_ROW.decided_at.desc())
    ids = tx.execute(latest.limit(_MOST_OFFERED)).scalars()
    return sorted({each.removeprefix("action:") for each in ids})


def _in_teams(teams: Teams) -> list[ColumnElement[bool]]:
    return [] if teams is None else [_ROW.team.in_(sorted(teams))]


def _of_workflow(name: str) -> ColumnElement[bool]:
    return _ROW.workflow_id.in_([name, f"action:{name}"])


def _amount_is(beyond: Callable[[Any, Any], Any], bound: Decimal, *, on_postgres: bool) -> ColumnElement[bool]:
    """Equal to the bound, or beyond it. The digits are compared only where a double cannot tell the two apart."""
    digits = plain(bound)
    if on_postgres:
        exactly = beyond(cast(_ROW.amount, Numeric), bound)
    else:  # by where the point is, and then as text
        point = func.instr(_ROW.amount + ".", ".")
        exactly = beyond(tuple_(point, _ROW.amount), (f"{digits}.".index(".") + 1, digits))
    is_close = _ROW.amount_order == float(bound)
    return or_(beyond(_ROW.amount_order, float(bound)), is_close & or_(_ROW.amount == digits, exactly))


def _involves(rules: Rules, typed: str, part: Part | None) -> ColumnElement[bool]:
    keys = _people_called(rules, typed)
    if len(keys) > 1:
        raise Invalid(
            message("several people are called {name}; type one of these: {keys}", name=typed, keys=", ".join(keys))
        )
    if keys:  # their accounts too, under which they took part before they were listed
        names = [keys[0], *rules.people[keys[0]].accounts]
    else:
        names = [typed, *(f"{prefix}:{typed}" for prefix in ("key", *rules.platforms))]
        names += rules.known_names.accounts_called(typed)[:_MOST_NAMESAKES]
    return or_(*(names_person(name, part or "") for name in names))


def _people_called(rules: Rules, typed: str) -> list[str]:
    if typed in rules.people:
        return [typed]
    spellings = {key: (person.display_name, rules.name_of(key)) for key, person in rules.people.items()}
    by_name = (key for key, names in spellings.items() if typed.casefold() in map(str.casefold, names))
    return sorted({*by_name, *rules.people_called(typed)})
