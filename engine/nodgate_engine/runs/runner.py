"""Walks a run for real, inside one transaction, as far as it can go without waiting."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import structlog

from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import rendering
from nodgate_engine.jobs import queue
from nodgate_engine.operations import outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import gates, lineage, operation_updates, planner, records, retries, unreliable_values
from nodgate_engine.runs.checkpoint import End, Ending, Frame, Status, StepRun, Suspend
from nodgate_engine.runs.config import KEY_REMOVED, EngineConfig
from nodgate_engine.runs.context import Place, fixed_context
from nodgate_engine.runs.interpreter import Interpreter
from nodgate_engine.runs.operation_updates import update_operation
from nodgate_engine.runs.records import CANCEL_JOB, Run
from nodgate_engine.store import Tx, rule_history
from nodgate_engine.values import dump_json, iso, seconds
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.steps import BaseStep, Child, Console, Fail, Gate, Output, Pure, Remote, Wait

_log = structlog.get_logger()

MOST_STEP_RUNS = 100_000
_LONGEST_LOGGED = 500
# Long work is walked a slice at a time, so that other runs' transactions get their turn.
_SLICE_STEPS = 50
_SLICE_SECONDS = 0.1


class _Lapsed(Exception):
    """A write was withheld because an approval no longer covers it."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation


class Runner(Interpreter):
    def __init__(self, tx: Tx, setup: EngineConfig, run: Run, at_hand: Iterable[Request | Operation] = ()) -> None:
        definition = records.definition_of(tx, run, setup.workflows)
        fixed = fixed_context(run, definition, setup.public_url) | {"now": iso(tx.now)}
        super().__init__(definition, run.checkpoint, fixed)
        self.tx, self.setup, self.run = tx, setup, run
        self.finished_steps: list[StepRun] = []
        self.wake_at: float | None = None
        self._at_hand = {record.id: record for record in at_hand}
        self._after_a_call = any(isinstance(record, Operation) for record in self._at_hand.values())
        self._steps_begun = 0
        self._began_at = time.monotonic()

    def resume(self) -> None:
        """Returns when the last step is done. Else raises Suspend, End or StepError."""
        state = self.checkpoint
        while True:
            if state.asking and state.asking.again:
                gates.await_renewal(self, next(grant for grant in state.grants if grant.step == state.asking.step))
            try:
                return self.walk()
            except _Lapsed as lapse:
                gates.ask_again(self, lapse.operation.outcome)

    def request(self, request_id: str) -> Request:
        found = self._at_hand.get(request_id)
        return found if isinstance(found, Request) else requests.load(self.tx, request_id)

    def operation(self, operation_id: str) -> Operation:
        found = self._at_hand.get(operation_id)
        return found if isinstance(found, Operation) else operations.load(self.tx, operation_id)

    def is_due(self, at: float) -> bool:
        """If not yet, the run is woken then."""
        if self.tx.now < at:
            self.wake_at = min(at, self.wake_at or at)
        return self.tx.now >= at

    def step(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if not frame:
            self._steps_begun += 1
            self._require_authority()
            if self.checkpoint.positions >= MOST_STEP_RUNS:
                error = StepError("LimitError", f"the run is over its limit of {MOST_STEP_RUNS:,} steps").error
                raise End(Ending(status="failed", outcome="failed", error=error))
            slow = self._steps_begun > 1 and time.monotonic() - self._began_at > _SLICE_SECONDS
            if slow or (place.path and self._steps_begun > _SLICE_STEPS):
                self.wake_at = self.tx.now
                raise Suspend
        super().step(step, frame, place)
        if place.path and "position" not in frame:  # or loops of skipped steps would never reach the limit
            self.checkpoint.positions += 1

    def _require_authority(self) -> None:
        """A replica that is behind still records the reply to its call, and leaves the next step to another."""
        if self._after_a_call and rule_history.is_behind(self.tx, self.setup.digest):
            self.wake_at = self.tx.now
            raise Suspend
        # A run that is only now starting has just shown its key.
        if self.run.version and self.setup.is_removed_key(self.run.started_by):
            raise End(KEY_REMOVED)

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        timeout = getattr(step, "timeout", None) if step.has_steps or isinstance(step, Child) else None
        record = self.checkpoint.live[frame["position"]]
        if timeout is not None and self.is_due(record.started_at + timeout):
            inside = [position for position in _positions(frame) if position != record.position]
            at_rest = self.abandon(inside, "timed_out", mind_doubt=True) and self._stop_operation(record, True)
            if not at_rest:
                raise Suspend
            raise StepError("TimeoutError", f"step `{step.name}` reached its timeout")
        if isinstance(step, Pure | Child):
            unreliable_values.note_unreliable(self, self.setup.rules, step, place)
        super().perform(step, frame, place)

    def call(self, step: Remote, frame: Frame, place: Place) -> Any:
        record = self.checkpoint.live[frame["position"]]
        operation = self.operation(record.operation) if record.operation else self._record(step, record, place)
        self.checkpoint.may_hold_masks |= _brings_a_mask(operation)
        if operation.state == "withheld":
            record.withheld = True
            self.close_step(record.position, "skipped")
            frame.clear()
            # Parallel branches that lapse together are one change, so the new card's operation ids stay true.
            self.checkpoint.epoch += operation.id == self.operation_id(step, place)
            raise _Lapsed(operation)
        if step.name in self.definition.steps_whose_input_is_read:
            frame["kept"] = {"input": record.input}
        if operation.state == "failed" and not operation.tries.has_case:
            raise StepError.of(operation.outcome.error or {})
        if operation.state == "succeeded":
            return operation.outcome.response
        if operation.state == "skipped" or (operation.state == "unknown" and not operation.tries.has_case):
            record.status = "skipped"  # the run goes on, and nothing calls this step a success
            return None
        waiting: Status = "waiting_for_child" if operation.plan.child else "waiting"
        awaited = ("unknown", "failed") if operation.plan.by_caller else ("unknown", "accepted", "failed")
        record.status = waiting if operation.state in awaited else "running"
        raise Suspend

    def _record(self, step: Remote, record: StepRun, place: Place) -> Operation:
        if isinstance(step, Child):  # a connector sees to this for its own calls
            rendering.require_no_masks(step.request, self.context(place))
        plan = planner.plan_call(self, self.setup, step, place, self.run.definition_hash)
        if plan.is_write:
            lineage.check_shown(self.tx, self.run, step.name, plan.call)
        # A read that fails after an approval would discard it just as a write would.
        at_stake = plan.is_write or bool(self.checkpoint.cards or (self.checkpoint.parent or {}).get("shownBy"))
        patient = at_stake and retries.is_patient(self.handling(step, place))
        made = operations.record(self.tx, self.operation_id(step, place), step.name, plan, patient=patient)
        self._at_hand[made.id] = made
        record.operation = made.id
        record.input = {"method": plan.call.method, "url": plan.call.where, "body": plan.call.text or None}
        if step.name in self.definition.watched_steps:
            self.checkpoint.reads[step.name] = plan.call
        operation_updates.mark_unknown_if_restored(self.tx, self.setup, self.run, made)
        return made

    def gate(self, step: Gate, frame: Frame, place: Place) -> Any:
        return gates.run_gate(self, step, frame, place)

    def wait(self, step: Wait, frame: Frame, place: Place) -> None:
        if "until" not in frame:
            try:
                frame["until"] = self.tx.now + seconds(self.render(step.with_.duration, place))
            except ValueError as error:
                raise StepError("ValidationError", f"the duration of step `{step.name}`: {error}") from None
        if not self.is_due(frame["until"]):
            self.checkpoint.live[frame["position"]].status = "waiting"
            raise Suspend

    def end(self, step: Output | Fail, frame: Frame, place: Place) -> None:
        if isinstance(step, Fail):
            said = self.render(step.with_.model_dump(), place)
            frame["error"] = StepError("WorkflowFailed", str(said["message"]), said["reason"] or None).error
            self.failed(step, frame)
            raise End(Ending(status="failed", outcome="failed", error=frame["error"]))
        outputs, declared = self.render(step.with_, place), self.definition.outputs
        if step.status == "completed" and declared and (problems := schemas.problems(declared, outputs)):
            raise StepError("ValidationError", f"the outputs are not valid: {schemas.describe(problems)}")
        self.checkpoint.outputs = outputs
        self.finished(step, frame, outputs)
        raise End(None if step.status == "completed" else Ending(status=step.status, outcome=step.status))

    def abandon(self, positions: Iterable[int], why: Status, *, mind_doubt: bool) -> bool:
        """Stop these steps and any open request. False while something is in the air that must be recorded first."""
        state, at_rest = self.checkpoint, True
        for record in [state.live[position] for position in positions if position in state.live]:
            if state.asking and (state.asking.again or state.asking.step == record.name):
                self._withdraw(state.asking.request_id)
            if self._stop_operation(record, mind_doubt):
                operation = self.operation(record.operation) if record.operation else None
                done = operation is not None and operation.state == "succeeded"
                status: Status = "completed" if done else why if why in ("completed", "failed") else "cancelled"
                self.close_step(record.position, status)
                if operation:
                    record.output, record.error = operation.outcome.response, operation.outcome.error
            else:
                at_rest = False
        if state.asking and state.ending:
            self._withdraw(state.asking.request_id)
        return at_rest

    def _withdraw(self, request_id: str) -> None:
        if (request := self.request(request_id)).state == "pending":
            lifecycle.close(self.tx, self.setup.rules, request, "cancelled")
        self.checkpoint.asking = None

    def _stop_operation(self, record: StepRun, mind_doubt: bool) -> bool:
        if record.operation is None:
            return True
        tx, operation = self.tx, self.operation(record.operation)
        self._at_hand[operation.id] = operation
        forced = bool(self.checkpoint.ending and self.checkpoint.ending.forced)
        if operation.state == "pending":
            operations.drop_jobs(tx, operation)
            state = outcomes.mark_unknown(operation) if operation.tries.in_doubt else "cancelled"
            update_operation(tx, self.setup, self.run, operation, state)
        elif operation.state == "failed" and operation.tries.has_case:
            operation.tries.failure_accepted = True
            update_operation(tx, self.setup, self.run, operation, "failed")
        elif operation.state == "accepted" and operation.plan.child and operation.receipt:
            queue.enqueue(tx, CANCEL_JOB, operation.receipt["executionId"])
            return forced
        matters = not forced and (mind_doubt or operation.plan.handler is not None)
        return operation.state != "sending" and not (operation.verdict_awaited and matters)

    def began(self, step: BaseStep, frame: Frame) -> None:
        state = self.checkpoint
        state.positions += 1
        frame["position"] = state.positions
        record = StepRun(position=state.positions, name=step.name, type=step.type, started_at=self.tx.now)
        state.live[record.position] = record

    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None:
        if isinstance(step, Gate):
            output = {"response": output["response"], "respondedBy": output["respondedBy"]}
        if isinstance(step, Console):
            _log.info("step.console", run=self.run.id, step=step.name, message=dump_json(output)[:_LONGEST_LOGGED])
        skipped = self.checkpoint.live[frame["position"]].status == "skipped"
        self.close_step(frame["position"], "skipped" if skipped else "completed").output = output

    def failed(self, step: BaseStep, frame: Frame) -> None:
        if "position" not in frame:
            self.began(step, frame)
        self.close_step(frame["position"], "failed").error = frame["error"]

    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None:
        self.began(step, frame)
        self.close_step(frame["position"], "skipped").withheld = True
        self.tx.audit("step.withheld", self.run.id, step=step.name, gates=sorted(gates))

    def close_step(self, position: int, status: Status) -> StepRun:
        record = self.checkpoint.live.pop(position)
        record.status, record.finished_at = status, self.tx.now
        self.finished_steps.append(record)
        return record


def _brings_a_mask(operation: Operation) -> bool:
    outcome = operation.outcome
    brought = [outcome.response, outcome.error, outcome.fresh_reads]
    return rendering.MASK in dump_json(brought) and rendering.holds_mask(brought)


def _positions(frame: Frame) -> Iterator[int]:
    """Of the step that owns this frame, and of all those under way inside it."""
    if "position" in frame:
        yield frame["position"]
    for inner in (*(frame[key] for key in ("step", "body", "fallback") if key in frame), *frame.get("branches", ())):
        yield from _positions(inner)
