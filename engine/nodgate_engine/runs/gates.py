"""A run's side of its requests: opening them, taking their answers, and asking again when an approval lapses."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nodgate_engine.approvals import lifecycle
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Change, Progress
from nodgate_engine.errors import Conflict, StepError
from nodgate_engine.operations.records import Outcome
from nodgate_engine.runs import lineage, records, unreliable_values, write_check
from nodgate_engine.runs.checkpoint import End, Ending, Frame, Grant, OpenGate, StepRun, Suspend
from nodgate_engine.runs.context import Place, overlaps
from nodgate_engine.runs.intent import freeze, gate_output
from nodgate_engine.runs.refresh import changed_paths, recompute
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import Gate, WaitForApproval

if TYPE_CHECKING:
    from nodgate_engine.runs.runner import Runner

UNANSWERED = {"unanswered": True}
"""The details of the error of a gate that timed out."""
_RESTORED = Change(kind="restore")


def run_gate(runner: "Runner", gate: Gate, frame: Frame, place: Place) -> dict[str, Any]:
    record = runner.checkpoint.live[frame["position"]]
    step_run = records.step_run_id(runner.run.id, record.position)
    grant = Grant(step=gate.name, step_run=step_run, verdict="approved", path=place.path, names=place.names)
    record.status = "waiting_for_input"
    request = _await_answer(runner, gate, grant, (), record)
    runner.checkpoint.grants.append(grant)
    output = _take_answer(runner, gate, grant, request)
    if request.state == "expired":
        frame["kept"] = {"output": output}
        raise _unanswered(gate)
    return output


def ask_again(runner: "Runner", outcome: Outcome) -> None:
    """A write was withheld, so its approval is void and people are asked again."""
    state = runner.checkpoint
    grant = next((each for each in state.grants if each.request_id and each.request_id == outcome.voided), None)
    if grant is None or grant.request_id is None:
        return  # it has been renewed since, so the write is simply planned again
    lifecycle.supersede(runner.tx, runner.setup.rules, runner.request(grant.request_id), outcome.changes)
    state.cards.pop(grant.request_id, None)
    _carry_through(runner, grant, outcome.fresh_reads, "a watched value changed")
    await_renewal(runner, grant, outcome.changes)


def await_renewal(runner: "Runner", grant: Grant, changes: Sequence[Change] = ()) -> None:
    gate = runner.definition.gate(grant.step)
    request = _await_answer(runner, gate, grant, changes)
    output = _take_answer(runner, gate, grant, request)
    # The run may be inside a branch that the first answer chose, so a no cannot be routed: it ends the run.
    if grant.verdict == "rejected":
        raise End(Ending(status="completed", outcome="rejected"))
    if grant.verdict == "expired":
        raise _unanswered(gate)
    if not _stands_as_first_given(runner, gate, output):
        _carry_through(runner, grant, {gate.name: output}, "the new answer differs")


def _stands_as_first_given(runner: "Runner", gate: Gate, output: dict[str, Any]) -> bool:
    """The same answer from the same people keeps its first time, if a step or another gate's card has used that."""
    state, at = runner.checkpoint, ("steps", gate.name, "output")
    changed = list(changed_paths(at, state.steps.get(gate.name, {}).get("output"), output))
    if any(path[3:] not in (("respondedAt",), ("channel",)) for path in changed):
        return False
    used = (step.reads for step in runner.definition.by_name.values() if step.name in state.steps)
    return len(state.grants) > 1 or any(overlaps(reads, changed) for reads in used)


def _carry_through(runner: "Runner", grant: Grant, outputs: Mapping[str, Any], what: str) -> None:
    steps = runner.checkpoint.steps
    fresh = {name: steps.get(name, {}) | {"output": output} for name, output in outputs.items()}
    changed = list(changed_paths(("steps",), {name: steps.get(name) for name in fresh}, fresh))
    steps.update(fresh)
    try:
        recompute(runner, changed, Place(grant.path, grant.names), writes_may_differ=True)
    except Conflict as conflict:
        raise StepError("ApprovalError", f"{what}, and {conflict}; start a new run") from None


def _await_answer(
    runner: "Runner", gate: Gate, grant: Grant, changes: Sequence[Change], record: StepRun | None = None
) -> Request:
    """The request that settled this gate. Opens one if there is none, or the last was superseded."""
    tx, state = runner.tx, runner.checkpoint
    request = runner.request(state.asking.request_id) if state.asking else None
    if request and request.altered and request.state != "pending":  # a caller may act on the gate's answer alone
        lifecycle.supersede(tx, runner.setup.rules, request, [Change(kind="altered")])
    if request is None or request.state == "superseded":
        state.asking = None
        changes = request.ballot.changes if request else changes
        if state.restored and _RESTORED not in changes:
            changes = [_RESTORED, *changes]
        if lineage.is_bound(runner.run):
            gate = gate.model_copy(update={"with_": gate.with_.model_copy(update={"editable": ()})})
        for_policies = unreliable_values.policy_context(runner, runner.setup.rules, gate, Place(names=grant.names))
        request = freeze(runner, runner.setup, runner.run, gate, grant, changes, tx.now)
        write_check.require_usable_policy(tx, runner.setup, runner.run, runner.definition, request)
        lifecycle.open_request(tx, runner.setup.rules, request, for_policies)
        state.requests = request.version
        state.asking = OpenGate(step=gate.name, request_id=request.id, again=record is None)
        if record:
            question = request.question
            record.input = {"message": f"{question.title}\n\n{question.evidence}".strip(), "schema": question.form}
    if request.state == "pending":
        raise Suspend
    state.asking = None
    if request.state == "cancelled":
        raise StepError("PolicyError", request.ballot.problem)
    return request


def _take_answer(runner: "Runner", gate: Gate, grant: Grant, request: Request) -> dict[str, Any]:
    grant.request_id, grant.amended = request.id, ()
    if request.state == "expired":
        grant.verdict = "expired"
        return gate_output({"approved": False} if gate.is_approval else {}, "system", iso(runner.tx.now), "timeout")
    last = request.ballot.votes[-1]
    votes = request.ballot.votes if last.approved else [last]
    response = {key: value for vote in votes for key, value in vote.answer.items()}
    if isinstance(gate, WaitForApproval):
        response = {"approved": last.approved}
    grant.verdict = "approved" if last.approved else "rejected"
    if last.approved:
        runner.checkpoint.cards[request.id] = Progress()
    return gate_output(response, ", ".join(vote.name for vote in votes), iso(last.at), last.actor.via)


def _unanswered(gate: Gate) -> StepError:
    return StepError("TimeoutError", f"nobody answered `{gate.name}` in time", UNANSWERED)
