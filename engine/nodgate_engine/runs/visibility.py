"""Which runs a principal may read: one at a time, and as a condition on a list."""

from sqlalchemy import ColumnElement, exists, or_, true

from nodgate_engine.access import Principal, Resource, authorize, may, may_all
from nodgate_engine.approvals import queries, requests
from nodgate_engine.directory import Lookups
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx, rule_history, tables

_INVOLVED = Resource("run", involves_person=True)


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
    runs = tables.runs
    asked = tables.requests
    own = runs.c.started_by == principal.actor.credential
    if principal.person is None or not may(principal, "run.read", _INVOLVED):
        return own
    rule_history.require_newest(tx, setup.digest)
    policies = queries.policies_of(setup.rules, lookups, principal.person)
    return or_(own, exists().where(asked.c.run_id == runs.c.id, asked.c.policy.in_(policies)))
