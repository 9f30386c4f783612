"""Reads, lists and searches runs, and says which of them a principal may see."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Text, exists, func, literal_column, or_, select, true, type_coerce

from nodgate_engine.access import Principal, Resource, authorize, may, may_all
from nodgate_engine.approvals import deliveries, queries, requests
from nodgate_engine.approvals.actions import readable
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Action
from nodgate_engine.directory import Lookups
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.checkpoint import StepRun
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx, rule_history, tables
from nodgate_engine.store.tables import audit, runs
from nodgate_engine.values import dump_json, parse_json

_LISTED = [runs.c[name] for name in ("id", "workflow_id", "status", "outcome", "started_by", "started_at")]
_SUMMARY = [*_LISTED, runs.c.triggered_by, runs.c.finished_at]
_COUNTED_AHEAD = 1000
_UNHAPPY = {"failed", "cancelled", "timed_out", "skipped"}
# Each is spelled as its index is, so that a query which repeats it does not read through the history of successes.
_LIVE = runs.c.finished_at.is_(None)
_UNSUCCESSFUL = runs.c.outcome != literal_column("'succeeded'")
_INVOLVED = Resource("run", involves_person=True)


class RunDetail(NamedTuple):
    """A run with all that belongs to it."""

    run: Run
    source: str
    steps: list[StepRun]
    requests: list[tuple[Request, list[Delivery]]]
    operations: list[Operation]


def run_detail(tx: Tx, run_id: str) -> RunDetail:
    run = records.load(tx, run_id)
    asked = [(request, deliveries.of_request(tx, request.id)) for request in requests.of_run(tx, run_id)]
    return RunDetail(run, records.source_of(tx, run), records.steps_of(tx, run), asked, operations.of_run(tx, run_id))


def withheld_actions(detail: RunDetail) -> list[tuple[Request, Action]]:
    """The writes that were asked for and declined, other than those that were made all the same."""
    made = {each.id for each in detail.operations if each.state not in ("withheld", "cancelled")}
    declined = [request for request, _ in detail.requests if request.state in ("rejected", "expired")]
    return [
        (each, action)
        for each in declined
        for action in readable(each.intent, each.intent.actions)
        if action.operation_id not in made
    ]


def list_runs(
    tx: Tx,
    visible: ColumnElement[bool],
    workflow_id: str | None,
    statuses: Sequence[str],
    callers: Sequence[str],
    number: int,
    size: int,
) -> tuple[list[dict[str, Any]], int]:
    """Newest first, with a count of those that match, which stops a thousand past the page."""
    matching = [visible]
    if workflow_id is not None:
        matching.append(runs.c.workflow_id == workflow_id)
    if statuses:
        matching += [runs.c.status.in_(statuses), *_implied_by(set(statuses))]
    if callers:
        matching.append(runs.c.started_by.in_(callers))
    newest = select(*_SUMMARY).where(*matching).order_by(runs.c.id.desc())
    skipped = (number - 1) * size
    rows = tx.rows(newest.limit(size).offset(skipped))
    is_last_page = len(rows) < size and (rows or not skipped)
    if is_last_page:
        return rows, skipped + len(rows)
    counted = newest.with_only_columns(runs.c.id).limit(skipped + size + _COUNTED_AHEAD).subquery()
    return rows, tx.execute(select(func.count()).select_from(counted)).scalar_one()


def _implied_by(statuses: set[str]) -> list[ColumnElement[bool]]:
    """A condition that adds nothing to these statuses but lets the database use an index."""
    if statuses <= _UNHAPPY:
        return [_UNSUCCESSFUL]
    return [_LIVE] if statuses.isdisjoint({"completed", *_UNHAPPY}) else []


def search_runs(tx: Tx, words: str, state: str, skip: int, count: int) -> list[dict[str, Any]]:
    """Newest first, each with the title of its latest request. `state` is an outcome, or `live`."""
    matching: list[ColumnElement[bool]] = []
    if state == "live":
        matching.append(_LIVE)
    elif state:
        matching.append(runs.c.outcome == state)
        if state != "succeeded":
            matching.append(_UNSUCCESSFUL)
    asked = tables.requests
    if words:
        in_question = type_coerce(asked.c.question, Text).icontains(dump_json(words)[1:-1], autoescape=True)
        in_names = (runs.c[name].icontains(words, autoescape=True) for name in ("id", "workflow_id", "started_by"))
        matching.append(or_(*in_names, exists().where(asked.c.run_id == runs.c.id, in_question)))
    found = tx.rows(select(*_LISTED).where(*matching).order_by(runs.c.id.desc()).offset(skip).limit(count))
    run_ids = [run["id"] for run in found]
    questions = select(asked.c.run_id, asked.c.question).where(asked.c.run_id.in_(run_ids)).order_by(asked.c.version)
    titles = {row["run_id"]: row["question"]["title"] for row in tx.rows(questions)}
    return [run | {"title": titles.get(run["id"], "")} for run in found]


def latest_audit_entries(tx: Tx, run_id: str, most: int) -> list[dict[str, Any]]:
    """The latest audit entries of a run, oldest first."""
    latest = select(audit.c.body).where(audit.c.run_id == run_id).order_by(audit.c.seq.desc()).limit(most)
    return [parse_json(row["body"]) for row in reversed(tx.rows(latest))]


def as_resource(run: Run) -> Resource:
    return Resource(f"execution {run.id}", owner=run.started_by)


def require_readable(tx: Tx, setup: EngineConfig, lookups: Lookups, principal: Principal, run: Run, name: str) -> None:
    """Raises NotFound unless they may read the run. `name` is what they asked for, which is said not to exist."""
    if may(principal, "run.read", as_resource(run)):  # most reads end here, with no directory to ask
        return
    person = principal.person
    if person is not None and may(principal, "run.read", _INVOLVED):
        rule_history.require_newest(tx, setup.digest)  # newer policies may not name them
    involved = person is not None and any(
        queries.is_involved(tx, setup.rules, lookups, person, request) for request in requests.of_run(tx, run.id)
    )
    authorize(principal, "run.read", Resource(name, involves_person=involved))


def listed_for(tx: Tx, setup: EngineConfig, lookups: Lookups, principal: Principal) -> ColumnElement[bool]:
    """What they may list: their key's runs, and those that were put to their person's policies."""
    if may_all(principal, "run.read"):
        return true()
    asked = tables.requests
    own = runs.c.started_by == principal.actor.credential
    if principal.person is None or not may(principal, "run.read", _INVOLVED):
        return own
    rule_history.require_newest(tx, setup.digest)
    policies = queries.policies_of(setup.rules, lookups, principal.person)
    return or_(own, exists().where(asked.c.run_id == runs.c.id, asked.c.policy.in_(policies)))
