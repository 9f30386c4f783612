"""Runs a workflow's steps for real, inside one transaction, as far as they can go without waiting."""

import time
from collections.abc import Iterable
from typing import Any

import structlog

from nodgate_engine import long_work
from nodgate_engine.approvals import lifecycle
from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import rendering
from nodgate_engine.jobs import queue
from nodgate_engine.operations import outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import authority, data_steps, gates, lineage, loops, planner, reports
from nodgate_engine.runs.checkpoint import Ending, Frame, Status, StepRun
from nodgate_engine.runs.context import EngineConfig, Place
from nodgate_engine.runs.interpreter import End, LiveInterpreter, Suspend
from nodgate_engine.runs.operation_updates import update_operation
from nodgate_engine.runs.records import CANCEL_JOB, Run
from nodgate_engine.store import Tx, rule_history
from nodgate_engine.values import dump_json, seconds
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.steps import (
    BaseStep,
    ChatSend,
    Child,
    Console,
    Fail,
    Gate,
    Loop,
    Output,
    Parallel,
    PureStep,
    Remote,
    Wait,
)

_log = structlog.get_logger()

MOST_STEP_RUNS = 100_000
_LONGEST_LOGGED = 500
# Long work is done a slice at a time, so that other runs' transactions get their turn.
_SLICE_STEPS = 50
_SLICE_SECONDS = 0.1
_SLICE_SECONDS_IN_A_LOOP = 0.02


class _Lapsed(Exception):
    """A write was withheld because an approval no longer covers it."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation


class Runner(LiveInterpreter):
    def __init__(self, tx: Tx, config: EngineConfig, run: Run, changed: Iterable[Request | Operation] = ()) -> None:
        super().__init__(tx, config, run, changed)
        self.wake_at: float | None = None
        """When the run must next be advanced, if nothing else does it first."""
        self._after_a_call = any(isinstance(record, Operation) for record in self._at_hand.values())
        self._steps_begun = 0
        self._path: tuple[str | int, ...] = ()
        """Of the step that was entered last, which is the only one that can begin."""
        self._began_at = time.monotonic() + long_work.seconds_elsewhere()
        self._has_news = self._after_a_call
        """Whether this transaction has taken a call's reply or a gate's answer, which should not wait for long work."""

    def resume(self) -> None:
        """Returns when the last step is done. Else raises Suspend, End or StepError."""
        checkpoint = self.checkpoint
        while True:
            if checkpoint.asking and checkpoint.asking.again:
                lapsed = next(grant for grant in checkpoint.grants if grant.step == checkpoint.asking.step)
                gates.await_renewal(self, lapsed)
            try:
                return self.run_steps()
            except _Lapsed as lapse:
                gates.ask_again(self, lapse.operation.outcome)
            except long_work.NeedsTime:
                # The news is committed first, and a job goes on from there.
                if self._has_news and not self._stops_after_the_news():
                    long_work.start_again(self._short_way)
                raise

    def is_due(self, at: float) -> bool:
        """Whether the time has come. If not, the run is woken then."""
        if self.tx.now < at:
            self.wake_at = min(at, self.wake_at or at)
        return self.tx.now >= at

    def stop_steps(self, positions: Iterable[int], why: Status, *, await_verdicts: bool) -> bool:
        """Stop these steps and any open request. False while a call of theirs has yet to be settled.

        With `await_verdicts`, that includes any write whose outcome is in doubt.
        """
        checkpoint = self.checkpoint
        all_stopped = True
        for record in [checkpoint.live[position] for position in positions if position in checkpoint.live]:
            asking = checkpoint.asking
            if asking and (asking.again or asking.step == record.name):
                self._withdraw_request(asking.request_id)
            if self._stop_operations(record, await_verdicts=await_verdicts):
                self._close_stopped_step(record, why)
            else:
                all_stopped = False
        if checkpoint.asking and checkpoint.ending:
            self._withdraw_request(checkpoint.asking.request_id)
        return all_stopped

    # What each kind of step does.

    def step(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if frame.is_new:
            self._steps_begun += 1
            self._require_authority()
            self._require_room(place)
        self._path = place.path
        super().step(step, frame, place)
        if place.path and frame.position is None:  # or loops of skipped steps would never reach the limit
            self.checkpoint.positions += 1

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if step.has_steps or isinstance(step, Child):
            self._enforce_timeout(step, frame)
        if isinstance(step, PureStep | Child):
            data_steps.note_unreliable(self, self.routing, step, place)
        super().perform(step, frame, place)

    def call(self, step: Remote, frame: Frame, place: Place) -> Any:
        """Record the step's operation the first time, and wait until that has ended."""
        if isinstance(step, ChatSend):
            return self._report(step, frame, place)
        record = self.step_run(frame)
        operation = self.operation(record.operation) if record.operation else self._record_call(step, record, place)
        self.checkpoint.may_hold_masks |= _brings_a_mask(operation)
        if operation.state == "withheld":
            self._begin_again(frame, operation, self.operation_id(step, place))
            raise _Lapsed(operation)
        if step.name in self.definition.steps_whose_input_is_read:
            frame.kept = {"input": record.input}
        if operation.state == "failed" and not operation.tries.has_case:
            raise StepError.of(operation.outcome.error or {})
        if operation.state == "succeeded":
            return operation.outcome.response
        if operation.state == "skipped" or (operation.state == "unknown" and not operation.tries.has_case):
            record.status = "skipped"  # the run goes on, and nothing calls this step a success
            return None
        record.status = _status_while_open(operation)
        raise Suspend

    def gate(self, step: Gate, frame: Frame, place: Place) -> Any:
        output = gates.run_gate(self, step, frame, place)
        self._has_news = True
        return output

    def repeat(self, step: Loop | Parallel, frame: Frame, place: Place) -> Any:
        return loops.repeat(self, step, frame, place)

    def wait(self, step: Wait, frame: Frame, place: Place) -> None:
        if frame.until is None:
            try:
                frame.until = self.tx.now + seconds(self.render(step.with_.duration, place))
            except ValueError as error:
                raise StepError("ValidationError", f"the duration of step `{step.name}`: {error}") from None
        if not self.is_due(frame.until):
            self.step_run(frame).status = "waiting"
            raise Suspend

    def end(self, step: Output | Fail, frame: Frame, place: Place) -> None:
        if isinstance(step, Fail):
            said = self.render(step.with_.model_dump(), place)
            frame.error = StepError("WorkflowFailed", str(said["message"]), said["reason"] or None).error
            self.failed(step, frame)
            raise End(Ending(status="failed", outcome="failed", error=frame.error))
        outputs = self.render(step.with_, place)
        if step.status == "completed" and self.definition.outputs:
            problems = schemas.problems(self.definition.outputs, outputs)
            if problems:
                raise StepError("ValidationError", f"the outputs are not valid: {schemas.describe(problems)}")
        self.checkpoint.outputs = outputs
        self.finished(step, frame, outputs)
        raise End(None if step.status == "completed" else Ending(status=step.status, outcome=step.status))

    # The run's history.

    def began(self, step: BaseStep, frame: Frame) -> None:
        checkpoint = self.checkpoint
        checkpoint.positions += 1
        frame.position = checkpoint.positions
        record = StepRun(
            position=frame.position, name=step.name, type=step.type, path=self._path, started_at=self.tx.now
        )
        checkpoint.live[record.position] = record

    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None:
        if isinstance(step, Gate):
            output = {"response": output["response"], "respondedBy": output["respondedBy"]}
        if isinstance(step, Console):
            self._log_once_committed(step, dump_json(output)[:_LONGEST_LOGGED])
        record = self.step_run(frame)
        record.output = output
        self._close_step(record, "skipped" if record.status == "skipped" else "completed")

    def failed(self, step: BaseStep, frame: Frame) -> None:
        if frame.position is None:
            self.began(step, frame)
        record = self.step_run(frame)
        record.error = frame.error
        self._close_step(record, "failed")

    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None:
        self.began(step, frame)
        record = self.step_run(frame)
        record.withheld = True
        self._close_step(record, "skipped")
        self.tx.audit("step.withheld", self.run.id, step=step.name, gates=sorted(gates))

    def _log_once_committed(self, step: Console, said: str) -> None:
        """A transaction may be run several times."""

        def log(committed: bool) -> None:
            if committed:
                _log.info("step.console", run=self.run.id, step=step.name, message=said)

        self.tx.afterwards.append(log)

    def _close_step(self, record: StepRun, status: Status) -> None:
        del self.checkpoint.live[record.position]
        record.status = status
        record.finished_at = self.tx.now
        self.finished_steps.append(record)

    # Before a step.

    def _require_authority(self) -> None:
        """A replica that is behind still records the reply to its call, and leaves the next step to another."""
        if self._after_a_call and rule_history.is_behind(self.tx, self.config.digest):
            self.wake_at = self.tx.now
            raise Suspend
        is_starting = self.run.version == 0  # then `start_run` asks, and refuses
        if not is_starting and (loss := authority.loss_of(self.tx, self.config.rules, self.run)):
            raise End(authority.ending_for(loss))

    def _require_room(self, place: Place) -> None:
        """End a run that has had too many steps, and suspend one that has used up this transaction's slice."""
        if self.checkpoint.positions >= MOST_STEP_RUNS:
            error = StepError("LimitError", f"the run is over its limit of {MOST_STEP_RUNS:,} steps").error
            raise End(Ending(status="failed", outcome="failed", error=error))
        seconds = time.monotonic() + long_work.seconds_elsewhere() - self._began_at
        too_long = self._steps_begun > 1 and seconds > (_SLICE_SECONDS_IN_A_LOOP if place.path else _SLICE_SECONDS)
        too_many = place.path and self._steps_begun > _SLICE_STEPS
        if too_long or too_many or (self._has_news and self._stops_after_the_news()):
            self.wake_at = self.tx.now
            raise Suspend

    def _stops_after_the_news(self) -> bool:
        """Whether an earlier try of this transaction met long work beyond its news."""
        return long_work.was_started_again(self._short_way)

    @property
    def _short_way(self) -> str:
        return f"stop {self.run.id} after its news"

    def _enforce_timeout(self, step: BaseStep, frame: Frame) -> None:
        timeout = getattr(step, "timeout", None)
        record = self.step_run(frame)
        if timeout is None or not self.is_due(record.started_at + timeout):
            return
        inside = [each.position for each in frame.and_inner() if each is not frame and each.position is not None]
        if not self.stop_steps(inside, "timed_out", await_verdicts=True):
            raise Suspend
        if not self._stop_operations(record, await_verdicts=True):
            raise Suspend
        raise StepError("TimeoutError", f"step `{step.name}` reached its timeout")

    # Calls.

    def _report(self, step: ChatSend, frame: Frame, place: Place) -> Any:
        record = self.step_run(frame)
        if not record.reports:
            reports.begin(self, step, frame, place, patient=self._waits_out_outages(step, place))
        if step.name in self.definition.steps_whose_input_is_read:
            frame.kept = {"input": record.input}
        latest = reports.go_on(self, frame)
        self.checkpoint.may_hold_masks |= any(map(_brings_a_mask, latest.values()))
        if statuses := {_status_while_open(each) for each in latest.values() if reports.is_open(each)}:
            record.status = "waiting" if "waiting" in statuses else "running"
            raise Suspend
        for address, operation in latest.items():
            if operation.state == "withheld":
                self._begin_again(frame, operation, self.operation_id(step, place, address))
                frame.reported = {to: each.id for to, each in latest.items() if each.state != "withheld"}
                raise _Lapsed(operation)
        return reports.output(record, latest)

    def _begin_again(self, frame: Frame, withheld: Operation, present_id: str) -> None:
        record = self.step_run(frame)
        record.withheld = True
        self._close_step(record, "skipped")
        frame.reset()
        # Parallel branches that lapse together are one change, so the new card's operation ids stay true.
        if withheld.id == present_id:
            self.checkpoint.epoch += 1

    def _record_call(self, step: Remote, record: StepRun, place: Place) -> Operation:
        if isinstance(step, Child):  # a connector sees to this for its own calls
            rendering.require_no_masks(step.request, self.context(place))
        plan = planner.plan_call(self, self.config, step, place, self.run.definition_hash)
        if plan.is_write:
            lineage.check_shown(self.tx, self.run, step.name, plan.call)
        record.operation = self.operation_id(step, place)
        record.input = {"method": plan.call.method, "url": plan.call.where, "body": plan.call.text or None}
        if step.name in self.definition.watched_steps:
            self.checkpoint.reads[step.name] = plan.call
        return self.record_operation(record.operation, step.name, plan, patient=self._waits_out_outages(step, place))

    def _waits_out_outages(self, step: Remote, place: Place) -> bool:
        handling = self.handling(step, place)
        # An author who has bounded the retries, or said what to do instead, is not kept waiting for a day.
        if handling.retry is not None or handling.fallback or handling.continue_ is not False:
            return False
        parent = self.checkpoint.parent
        follows_an_approval = bool(self.checkpoint.cards or (parent and parent.shown_by))
        # A read that fails after an approval would waste it just as a write would.
        return step.is_write or follows_an_approval

    def _stop_operations(self, record: StepRun, *, await_verdicts: bool) -> bool:
        """Stop the step's operations, if it has any. False if the step must wait for one."""
        stopped = [self._stop_operation(each, await_verdicts=await_verdicts) for each in record.latest_operations]
        return all(stopped)

    def _stop_operation(self, operation_id: str, *, await_verdicts: bool) -> bool:
        tx = self.tx
        operation = self.operation(operation_id)
        self._at_hand[operation.id] = operation
        forced = bool(self.checkpoint.ending and self.checkpoint.ending.forced)
        if operation.state == "pending":
            operations.drop_jobs(tx, operation)
            state = outcomes.mark_unknown(operation) if operation.tries.in_doubt else "cancelled"
            update_operation(tx, self.config, self.run, operation, state)
        elif operation.state == "failed" and operation.tries.has_case:
            operation.tries.failure_accepted = True
            update_operation(tx, self.config, self.run, operation, "failed")
        elif operation.state == "accepted" and operation.plan.child and operation.receipt:
            queue.enqueue(tx, CANCEL_JOB, operation.receipt["executionId"])
            return forced
        if operation.state == "sending":
            return False
        verdict_matters = not forced and (await_verdicts or operation.plan.handler is not None)
        return not (operation.verdict_awaited and verdict_matters)

    def _close_stopped_step(self, record: StepRun, why: Status) -> None:
        status: Status = why if why in ("completed", "failed") else "cancelled"
        if record.operation:
            operation = self.operation(record.operation)
            record.output = operation.outcome.response
            record.error = operation.outcome.error
            if operation.state == "succeeded":
                status = "completed"
        elif record.reports:
            latest = {address: self.operation(ids[-1]) for address, ids in record.reports.items()}
            record.output = reports.result(latest)
            if all(map(reports.is_complete, latest.values())):
                status = "completed"
        self._close_step(record, status)

    def _withdraw_request(self, request_id: str) -> None:
        request = self.request(request_id)
        if request.state == "pending":
            lifecycle.close(self.tx, self.config.rules, request, "cancelled")
        self.checkpoint.asking = None


def _status_while_open(operation: Operation) -> Status:
    """The status of a step whose operation has not ended. A claimed action is running, at its caller's."""
    is_held = operation.state in ("unknown", "failed")
    awaits_outcome = operation.state == "accepted" and not operation.plan.by_caller
    if not is_held and not awaits_outcome:
        return "running"
    return "waiting_for_child" if operation.plan.child else "waiting"


def _brings_a_mask(operation: Operation) -> bool:
    outcome = operation.outcome
    brought = [outcome.response, outcome.error, outcome.fresh_reads]
    return rendering.MASK in dump_json(brought) and rendering.holds_mask(brought)
