"""The test card of `nodgate doctor --send`: a request with no action behind it, asked and decided like any other."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import func, select

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.requests import Request
from nodgate_engine.people import Actor
from nodgate_engine.runs import records, start
from nodgate_engine.runs.advance import cancel_run
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.spending import DOCTOR
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit, work
from nodgate_engine.values import sha256
from nodgate_engine.workflow.catalog import Workflow, stored_definition

_WORKFLOW = "nodgate-doctor"


class TrialRun(NamedTuple):
    id: str
    since: int
    """The audit log's last entry before it began."""
    problem: str | None
    """Why nobody could be asked."""


class TrialProgress(NamedTuple):
    request: Request
    deliveries: list[Delivery]
    refusals: list[dict[str, Any]]
    """The audit entries of taps and callbacks that were refused meanwhile."""
    cards_due: bool
    """A card is still to be posted or redrawn."""


def start_trial(tx: Tx, config: EngineConfig, policy: str | None, text: str, seconds: float) -> TrialRun:
    policy = policy or _likeliest_policy(tx, config)
    workflow = _workflow(policy, text, seconds)
    since = tx.execute(select(func.max(audit.c.seq))).scalar() or 0
    records.keep_sources(tx, [workflow])  # from which a gateway that has no such file carries the run on
    order = start.StartRun(workflow.id, {}, DOCTOR, policy=policy)
    run_id = start.start_run(tx, replace(config, workflows={workflow.id: workflow}), order)
    if requests.of_run(tx, run_id):
        return TrialRun(run_id, since, None)
    error = records.lock(tx, run_id).error or {}
    return TrialRun(run_id, since, str(error.get("message")))


def progress(tx: Tx, run: TrialRun) -> TrialProgress:
    request = requests.of_run(tx, run.id)[-1]
    # A caller that fails authentication cannot be tied to a run.
    refused = (audit.c.kind == "caller.refused") | ((audit.c.kind == "decision.refused") & (audit.c.run_id == run.id))
    entries = tx.rows(select(audit.c.body).where(audit.c.seq > run.since, refused))
    cards = deliveries.of_request(tx, request.id)
    none_got_through = any(each.problem for each in cards) and not any(each.state == "posted" for each in cards)
    jobs = tx.rows(select(work.c.subject).where(work.c.subject.in_([each.id for each in cards])))
    return TrialProgress(
        request=request,
        deliveries=cards,
        refusals=[json.loads(entry["body"]) for entry in entries],
        cards_due=bool(jobs) and not none_got_through,
    )


def end(tx: Tx, config: EngineConfig, trial: TrialRun, actor: Actor) -> None:
    run = records.lock(tx, trial.id)
    if run.finished_at is None:
        cancel_run(tx, config, run, actor)


def _likeliest_policy(tx: Tx, config: EngineConfig) -> str:
    rules = config.rules

    def drawbacks(name: str) -> tuple[bool, ...]:
        automatic = mode_of(tx, name, rules.policies[name]) != "manual"
        return automatic, not rules.chat_decides(name), name != "default"

    return min(rules.policies, key=drawbacks)


def _workflow(policy: str, text: str, seconds: float) -> Workflow:
    gate = {
        "name": "tap",
        "type": "waitForApproval",
        "timeout": f"{int(seconds) + 60}s",  # so it expires by itself, should doctor be killed
        "with": {"message": text, "policy": policy},
    }
    source = json.dumps({"name": "Doctor", "triggers": [{"type": "manual"}], "steps": [gate]}, ensure_ascii=False)
    return Workflow(_WORKFLOW, source, sha256(source), stored_definition(source))
