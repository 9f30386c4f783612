"""The list of runs, and the page of one: its steps as a tree, and its timeline."""

from collections import defaultdict
from typing import Any, NamedTuple, get_args

from aiohttp import web

from nodgate_bot.console.html import timestamp
from nodgate_bot.console.visit import Visit
from nodgate_bot.words import Words
from nodgate_engine.records import IN_DOUBT, Operation, RunDetail, RunOutcome, StepRun, unknown_steps, withheld_actions
from nodgate_engine.workflow.catalog import stored_definition
from nodgate_engine.workflow.steps.base import Step, Steps

_PAGE_SIZE = 25
_LONGEST_SEARCH = 200
_MOST_ENTRIES = 300


async def show_runs(visit: Visit) -> web.Response:
    words = visit.request.query.get("q", "").strip()[:_LONGEST_SEARCH]
    state = visit.request.query.get("state", "")
    skip = (visit.page_number - 1) * _PAGE_SIZE
    found = await visit.engine.runs.search(visit.principal, words, state, skip=skip, most=_PAGE_SIZE + 1)
    return visit.page(
        "runs/runs.html",
        runs=found[:_PAGE_SIZE],
        more=len(found) > _PAGE_SIZE,
        words=words,
        state=state,
        states=("live", *get_args(RunOutcome)),
    )


async def show_run(visit: Visit) -> web.Response:
    detail, entries = await visit.engine.runs.get_with_history(visit.principal, visit.id, _MOST_ENTRIES)
    title = detail.run.workflow_id
    if detail.requests:
        latest_request, _ = detail.requests[-1]
        title = latest_request.question.title
    return visit.page(
        "runs/run.html",
        run=detail.run,
        title=title,
        nodes=_StepTree(detail, visit.say).nodes(stored_definition(detail.source).steps),
        timeline=_timeline(entries, detail, visit.say),
        unknown=unknown_steps(detail.operations),
        withheld=withheld_actions(detail),
        is_cut=len(entries) == _MOST_ENTRIES,
    )


async def cancel(visit: Visit) -> web.Response:
    await visit.engine.runs.cancel(visit.principal, visit.id)
    return visit.redirect(f"/runs/{visit.id}")


# The tree of steps

_STEP_TONES = {
    "completed": "good",
    "approved": "good",
    "failed": "bad",
    "timed_out": "bad",
    "rejected": "bad",
    "expired": "bad",
    "doubt": "warn",
    "undone": "warn",
    "undo-failed": "bad",
    "undoing": "busy",
    "retrying": "warn",
    "running": "busy",
    "pending": "busy",
    "waiting": "busy",
    "waiting_for_input": "busy",
    "waiting_for_child": "busy",
}
_STATE_AFTER_COMPENSATION = {"succeeded": "undone", "failed": "undo-failed", "unknown": "undo-failed"}


class _Node(NamedTuple):
    """One step of the workflow, and how far this run got with it."""

    name: str
    type: str
    state: str
    tone: str
    times: int
    latest: StepRun | None
    request_id: str | None
    branches: list[tuple[str, list["_Node"]]]


class _StepTree:
    def __init__(self, detail: RunDetail, say: Words) -> None:
        self._say = say
        self._step_runs: defaultdict[str, list[StepRun]] = defaultdict(list)
        for step_run in detail.steps:
            self._step_runs[step_run.name].append(step_run)
        # Where a step ran more than once, the latest request and write stand for it.
        self._requests = {request.intent.step: request for request, _ in detail.requests}
        self._writes = {each.step: each for each in detail.operations if not each.plan.undoes}
        self._compensations = {each.plan.undoes.operation: each for each in detail.operations if each.plan.undoes}

    def nodes(self, steps: Steps) -> list[_Node]:
        return [self._node(step) for step in steps]

    def _node(self, step: Step) -> _Node:
        step_runs = self._step_runs[step.name]
        latest = step_runs[-1] if step_runs else None
        request = self._requests.get(step.name)
        if request and request.state in ("approved", "rejected", "expired"):
            state = str(request.state)
        else:
            state = self._write_state(self._writes.get(step.name), latest) or _step_state(latest)
        branches = []
        for path, block in step.blocks():
            if block:
                label = " ".join(str(part) for part in path if part != "steps")
                branches.append((label, self.nodes(block)))
        return _Node(
            name=step.name,
            type=step.type,
            state=self._say(f"node.{state}"),
            tone=_STEP_TONES.get(state, "quiet"),
            times=len(step_runs),
            latest=latest,
            request_id=request.id if request else None,
            branches=branches,
        )

    def _write_state(self, write: Operation | None, latest: StepRun | None) -> str | None:
        """What became of a step's write, where that says more than the step's own status."""
        if write is None:
            return None
        compensation = self._compensations.get(write.id)
        if compensation and compensation.state not in ("registered", "cancelled", "skipped"):
            return _STATE_AFTER_COMPENSATION.get(compensation.state, "undoing")
        if write.is_unknown or (write.state in IN_DOUBT and not write.plan.child):
            return "doubt"
        if write.state == "pending" and write.tries.retry_until:
            return "retrying"
        if write.state == "failed":
            return "failed"
        if write.state == "succeeded" and latest and latest.operation == write.id:
            return "completed"  # also if that was learnt only after the step had been stopped
        return None


def _step_state(latest: StepRun | None) -> str:
    if latest is None:
        return "unreached"
    return "withheld" if latest.withheld else latest.status


# The timeline

# The kinds of audit entry that it shows, each with its category and its tone. The audit log has the rest.
_TIMELINE_KINDS = {
    "run.started": ("run", "quiet"),
    "run.cancel_requested": ("run", "warn"),
    "run.migrated": ("run", "quiet"),
    "run.finished": ("run", "quiet"),
    "request.opened": ("decision", "busy"),
    "request.voted": ("decision", "good"),
    "request.approved": ("decision", "good"),
    "request.rejected": ("decision", "bad"),
    "request.expired": ("decision", "bad"),
    "request.changes_requested": ("decision", "warn"),
    "request.amended": ("decision", "warn"),
    "request.superseded": ("decision", "quiet"),
    "request.cancelled": ("decision", "quiet"),
    "request.escalated": ("decision", "warn"),
    "decision.refused": ("decision", "warn"),
    "card.failed": ("decision", "warn"),
    "step.withheld": ("outcome", "quiet"),
    "operation.sending": ("receipt", "busy"),
    "operation.accepted": ("receipt", "busy"),
    "operation.reported": ("receipt", "busy"),
    "operation.reconciling": ("outcome", "warn"),
    "operation.unknown": ("outcome", "warn"),
    "operation.succeeded": ("outcome", "good"),
    "operation.failed": ("outcome", "bad"),
    "operation.withheld": ("outcome", "quiet"),
    "operation.skipped": ("outcome", "warn"),
    "case.opened": ("case", "warn"),
    "case.command": ("case", "busy"),
    "case.closed": ("case", "good"),
}


class _TimelineItem(NamedTuple):
    at: float
    category: str
    tone: str
    sentence: str
    detail: str
    path: str
    """The page of the request or case that this entry opened, if it did."""


def _timeline(entries: list[dict[str, Any]], detail: RunDetail, say: Words) -> list[_TimelineItem]:
    compensations = {each.id for each in detail.operations if each.plan.undoes}
    return [
        _timeline_item(entry, say, is_compensation=entry.get("operation") in compensations)
        for entry in entries
        if entry["kind"] in _TIMELINE_KINDS
    ]


def _timeline_item(entry: dict[str, Any], say: Words, *, is_compensation: bool) -> _TimelineItem:
    kind = entry["kind"]
    category, tone = _TIMELINE_KINDS[kind]
    values = {name: entry.get(name) for name in ("step", "policy", "command", "to")}
    if is_compensation:
        category = "compensation"
        values["step"] = say("record.undoing", step=values["step"])
    outcome = "—"
    if kind == "run.finished" and entry.get("outcome"):
        outcome = say(f"outcome.{entry['outcome']}")
    remarks = [str(entry[name]) for name in ("reason", "evidence", "problem") if entry.get(name)]
    return _TimelineItem(
        at=timestamp(entry["at"]),
        category=say(f"record.{category}"),
        tone=tone,
        sentence=say(f"event.{kind}", who=_who(entry), outcome=outcome, **values),
        detail="\n".join(remarks),
        path=_opened_page(entry),
    )


def _who(entry: dict[str, Any]) -> object:
    actor = entry.get("actor")
    if isinstance(actor, dict):
        actor = actor.get("principal")
    return entry.get("person") or entry.get("caller") or actor


def _opened_page(entry: dict[str, Any]) -> str:
    if entry["kind"] == "case.opened" and entry.get("case"):
        return f"/cases/{entry['case']}"
    if entry["kind"] == "request.opened" and entry.get("request"):
        return f"/requests/{entry['request']}"
    return ""
