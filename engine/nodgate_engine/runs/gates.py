"""A run's side of its requests: opening them, taking their answers, and asking again when an approval lapses."""

from collections.abc import Mapping, Sequence
from typing import Any

from nodgate_engine.approvals import lifecycle
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Change, Progress
from nodgate_engine.errors import Conflict, StepError
from nodgate_engine.operations.records import Outcome
from nodgate_engine.runs import data_steps, lineage, records, write_check
from nodgate_engine.runs.amendments import changed_paths, recompute
from nodgate_engine.runs.checkpoint import Ending, Frame, Grant, OpenGate, StepRun
from nodgate_engine.runs.context import Place, overlaps
from nodgate_engine.runs.intent import freeze, gate_output
from nodgate_engine.runs.interpreter import End, LiveInterpreter, Suspend
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import Gate, WaitForApproval

UNANSWERED = {"unanswered": True}
"""The details of the error of a gate that timed out."""
_RESTORED = Change(kind="restore")


def run_gate(runner: LiveInterpreter, gate: Gate, frame: Frame, place: Place) -> dict[str, Any]:
    """The gate's output, once it is answered. Until then this raises Suspend, having opened a request."""
    step_run = runner.step_run(frame)
    step_run.status = "waiting_for_input"
    grant = Grant(
        step=gate.name,
        step_run=records.step_run_id(runner.run.id, step_run.position),
        position=step_run.position,
        verdict="approved",
        path=place.path,
        names=place.names,
    )
    request = _await_answer(runner, gate, grant, (), step_run)
    runner.checkpoint.grants.append(grant)
    output = _take_answer(runner, gate, grant, request)
    if request.state == "expired":
        frame.kept = {"output": output}
        raise _unanswered(gate)
    return output


def ask_again(runner: LiveInterpreter, outcome: Outcome) -> None:
    """A write was withheld with this outcome, so its approval is void and people are asked again."""
    checkpoint = runner.checkpoint
    grant = next((each for each in checkpoint.grants if each.request_id == outcome.voided), None)
    if grant is None or grant.request_id is None:
        return  # it has been renewed since, so the write is simply planned again
    lifecycle.supersede(runner.tx, runner.setup.rules, runner.request(grant.request_id), outcome.changes)
    checkpoint.cards.pop(grant.request_id, None)
    _replace_outputs(runner, grant, outcome.fresh_reads, "a watched value changed")
    await_renewal(runner, grant, outcome.changes)


def await_renewal(runner: LiveInterpreter, grant: Grant, changes: Sequence[Change] = ()) -> None:
    """Returns once a gate that the run has already passed is approved again. Until then this raises Suspend."""
    gate = runner.definition.gate(grant.step)
    request = _await_answer(runner, gate, grant, changes)
    output = _take_answer(runner, gate, grant, request)
    # The run may be inside a branch that the first answer chose, so a no cannot be routed: it ends the run.
    if grant.verdict == "rejected":
        raise End(Ending(status="completed", outcome="rejected"))
    if grant.verdict == "expired":
        raise _unanswered(gate)
    if not _keeps_first_output(runner, gate, output):
        _replace_outputs(runner, grant, {gate.name: output}, "the new answer differs")


def _await_answer(
    runner: LiveInterpreter, gate: Gate, grant: Grant, changes: Sequence[Change], step_run: StepRun | None = None
) -> Request:
    """The request that settled this gate. Opens one if there is none, or the last was superseded.

    `step_run` is None when the gate was passed earlier, and is asking again.
    """
    checkpoint = runner.checkpoint
    request = runner.request(checkpoint.asking.request_id) if checkpoint.asking else None
    # Not left to the check before a write, as a caller may act on the gate's answer alone.
    if request and request.altered and request.state != "pending":
        lifecycle.supersede(runner.tx, runner.setup.rules, request, [Change(kind="altered")])

    if request is None or request.state == "superseded":
        checkpoint.asking = None
        request = _open_request(runner, gate, grant, request.ballot.changes if request else changes)
        checkpoint.asking = OpenGate(step=gate.name, request_id=request.id, again=step_run is None)
        if step_run:
            question = request.question
            step_run.input = {"message": f"{question.title}\n\n{question.evidence}".strip(), "schema": question.form}

    if request.state == "pending":
        raise Suspend
    checkpoint.asking = None
    if request.state == "cancelled":
        raise StepError("PolicyError", request.ballot.problem)
    return request


def _open_request(runner: LiveInterpreter, gate: Gate, grant: Grant, changes: Sequence[Change]) -> Request:
    tx = runner.tx
    setup = runner.setup
    if runner.checkpoint.restored and _RESTORED not in changes:
        changes = [_RESTORED, *changes]
    if lineage.is_bound(runner.run):  # its inputs are what a calling run's approvers saw
        gate = gate.model_copy(update={"with_": gate.with_.model_copy(update={"editable": ()})})
    policy_context = data_steps.policy_context(runner, setup.rules, gate, Place(names=grant.names))
    request = freeze(runner, setup, runner.run, gate, grant, changes, tx.now)
    write_check.require_usable_policy(tx, setup, runner.run, runner.definition, request)
    lifecycle.open_request(tx, setup.rules, request, policy_context)
    runner.checkpoint.requests = request.version
    return request


def _take_answer(runner: LiveInterpreter, gate: Gate, grant: Grant, request: Request) -> dict[str, Any]:
    """Note a settled request in the gate's grant, and return the gate's output."""
    grant.request_id = request.id
    grant.amended = ()
    if request.state == "expired":
        grant.verdict = "expired"
        return gate_output({"approved": False} if gate.is_approval else {}, "system", iso(runner.tx.now), "timeout")

    last = request.ballot.votes[-1]
    if last.approved:
        grant.verdict = "approved"
        deciding_votes = request.ballot.votes
        runner.checkpoint.cards[request.id] = Progress()
    else:
        grant.verdict = "rejected"
        deciding_votes = [last]
    if isinstance(gate, WaitForApproval):
        response = {"approved": last.approved}
    else:
        response = {key: value for vote in deciding_votes for key, value in vote.answer.items()}
    return gate_output(response, ", ".join(vote.name for vote in deciding_votes), iso(last.at), last.actor.via)


def _keeps_first_output(runner: LiveInterpreter, gate: Gate, output: dict[str, Any]) -> bool:
    """The same answer from the same people keeps its first time, if a step or another gate's card has used that."""
    checkpoint = runner.checkpoint
    at = ("steps", gate.name, "output")
    changed = list(changed_paths(at, checkpoint.steps.get(gate.name, {}).get("output"), output))
    if not set(changed) <= {(*at, "respondedAt"), (*at, "channel")}:
        return False
    has_run = (step for step in runner.definition.by_name.values() if step.name in checkpoint.steps)
    return len(checkpoint.grants) > 1 or any(overlaps(step.reads, changed) for step in has_run)


def _replace_outputs(runner: LiveInterpreter, grant: Grant, outputs: Mapping[str, Any], why: str) -> None:
    """Give these steps new outputs, and work out again what was derived from them."""
    steps = runner.checkpoint.steps
    fresh = {name: steps.get(name, {}) | {"output": output} for name, output in outputs.items()}
    changed = list(changed_paths(("steps",), {name: steps.get(name) for name in fresh}, fresh))
    steps.update(fresh)
    try:
        recompute(runner, changed, Place(grant.path, grant.names), writes_may_differ=True)
    except Conflict as conflict:
        raise StepError("ApprovalError", f"{why}, and {conflict}; start a new run") from None


def _unanswered(gate: Gate) -> StepError:
    return StepError("TimeoutError", f"nobody answered `{gate.name}` in time", UNANSWERED)
