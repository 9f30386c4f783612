"""How operators learn of cases: the lists that they read, and the alerts that they are sent."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, func, select

from nodgate_engine import alerts
from nodgate_engine.access import Action, Principal, Resource, authorize, teams_for
from nodgate_engine.approvals import suspensions
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.cards import Alert
from nodgate_engine.cases import subjects, takers
from nodgate_engine.cases.subjects import Subject
from nodgate_engine.errors import NotFound
from nodgate_engine.jobs.queue import Job
from nodgate_engine.messages import message
from nodgate_engine.operations import cases, compensate
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.records import Operation
from nodgate_engine.periods import ALL_TIME, Period
from nodgate_engine.runs import records
from nodgate_engine.runs.masks import Mask
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx, tables
from nodgate_engine.values import parse_json


class CaseDetail(NamedTuple):
    case: Case
    run: Run
    operation: Operation
    write: Operation
    """The one that the case is about: its operation, or the one that its operation compensates."""
    undo: Operation | None
    """That write's compensation, if it has one yet."""


class ListedCase(NamedTuple):
    """What a list says of a case."""

    case: Case
    run: Run
    operation: Operation
    """Masked, as is all else that is shown."""
    subject: Subject
    taker: str | None


def lock_case(tx: Tx, principal: Principal, case_id: str, action: Action) -> tuple[Case, Run]:
    run = records.lock(tx, cases.load(tx, case_id).run_id)
    require_allowed(principal, case_id, run, action)
    return cases.load(tx, case_id), run


def require_allowed(principal: Principal, case_id: str, run: Run, action: Action) -> None:
    """A case that they may not read does not exist for them, whatever they would do to it."""
    authorize(principal, "case.read", as_resource(case_id, run))
    authorize(principal, action, as_resource(case_id, run))


def as_resource(case_id: str, run: Run) -> Resource:
    missing = message("there is no case {case}", case=case_id)
    return Resource(f"case {case_id}", team=run.team, owner=run.started_by, missing=missing)


def case_detail(tx: Tx, case: Case, run: Run) -> CaseDetail:
    operation = operations.load(tx, case.operation_id)
    if operation.plan.undoes:
        return CaseDetail(case, run, operation, operations.load(tx, operation.plan.undoes.operation), operation)
    try:
        undo = operations.load(tx, compensate.id_for(operation))
    except NotFound:
        undo = None
    return CaseDetail(case, run, operation, operation, undo)


def listed(tx: Tx, rules: Rules, case: Case, run: Run) -> ListedCase:
    detail = case_detail(tx, case, run)
    definition = records.definition_of(tx, run, {})
    mask = Mask(tx, rules, run, definition)
    subject = subjects.of_write(tx, run, definition, mask, detail.write)
    return ListedCase(
        case, run, mask.operation(detail.operation), subject, takers.taker_of(tx, rules, case.taken_by, run.team)
    )


def matching(
    principal: Principal, states: Sequence[str], run_id: str | None = None, opened: Period = ALL_TIME
) -> Select[tuple[str]]:
    """The ids of the cases that they may read: those of their teams, and those of their key's own runs."""
    table = tables.cases
    runs = tables.runs
    ids = select(table.c.id).where(table.c.state.in_(states), *opened.conditions(table.c.opened_at))
    if run_id:
        ids = ids.where(table.c.run_id == run_id)
    teams = teams_for(principal, "case.read")
    if teams is None:
        return ids
    is_theirs: ColumnElement[bool] = runs.c.team.in_(teams)
    if key := principal.key:
        is_theirs |= (runs.c.started_by == key.name) & (runs.c.team == principal.key_team)
    # As a value, so that the database starts from the cases, which are few, and not from a team's runs.
    return ids.where(select(is_theirs).where(runs.c.id == table.c.run_id).scalar_subquery())


def page_of(
    tx: Tx, ids: Select[tuple[str]], skip: int, most: int, *, newest_first: bool = False
) -> list[tuple[Case, Run]]:
    opened_at = tables.cases.c.opened_at
    ordered = ids.order_by(opened_at.desc() if newest_first else opened_at, tables.cases.c.id)
    found = [cases.load(tx, case_id) for case_id in tx.execute(ordered.offset(skip).limit(most)).scalars().all()]
    runs = {run_id: records.load(tx, run_id) for run_id in {case.run_id for case in found}}
    return [(case, runs[case.run_id]) for case in found]


def count(tx: Tx, ids: Select[tuple[str]]) -> int:
    return int(tx.execute(select(func.count()).select_from(ids.subquery())).scalar_one())


def load_alert(tx: Tx, rules: Rules, job: Job) -> Alert | None:
    """What an alert job is to say. None once the case no longer needs anyone."""
    case_id, address = parse_json(job.subject)
    case = cases.load(tx, case_id)
    if case.state != "open" or suspensions.current(tx).account(address):
        return None
    _, run, operation, subject, _ = listed(tx, rules, case, records.load(tx, case.run_id))
    also_notified = operation.plan.undoes.notify if operation.plan.undoes else ()
    if rules.teams.named and address not in (*alerts.addresses(rules, run.team), *also_notified):
        return None  # a role, or the run, has moved since the alert was queued
    return Alert(
        case_id=case.id,
        case_version=case.version,
        run_id=case.run_id,
        workflow=run.workflow_id,
        step=operation.step,
        kind=case.kind,
        title=subject.title,
        write=f"{subject.summary} ({subject.values})" if subject.values else subject.summary,
        amount=subject.amount_text,
        link=f"{rules.console_url}/cases/{case.id}",
        problem=(operation.outcome.error or {}).get("message", ""),
        answered_by=operation.answered_by,
    )
