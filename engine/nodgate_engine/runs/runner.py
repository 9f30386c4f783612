"""Walks a run for real, inside one transaction, as far as it can go without waiting."""

from collections.abc import Iterable, Sequence
from typing import Any

import structlog

from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Change, Progress
from nodgate_engine.errors import Conflict, StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import planning, records
from nodgate_engine.runs.context import fixed_context
from nodgate_engine.runs.freezing import freeze, gate_output
from nodgate_engine.runs.records import Asking, Ending, Frame, Grant, Run, Status, StepRun
from nodgate_engine.runs.refreshing import refresh
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.setup import Setup
from nodgate_engine.runs.walker import End, Suspend, Walker
from nodgate_engine.store import Tx
from nodgate_engine.values import dump_json, iso
from nodgate_engine.workflow.steps import BaseStep, Console, Gate, Http, WaitForApproval

_log = structlog.get_logger()
_LONGEST_LOGGED = 500


class _Lapsed(Exception):
    """A write was withheld because an approval no longer covers it."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation


class Runner(Walker):
    def __init__(self, tx: Tx, setup: Setup, run: Run, at_hand: Iterable[Request | Operation] = ()) -> None:
        definition = records.definition_of(tx, run, setup.workflows.get(run.workflow_id))
        fixed = fixed_context(run, definition, setup.public_url) | {"now": iso(tx.now)}
        super().__init__(definition, run.checkpoint, fixed)
        self.tx, self.setup, self.run = tx, setup, run
        self.finished_steps: list[StepRun] = []
        self._at_hand = {record.id: record for record in at_hand}

    def resume(self) -> None:
        """Returns when the last step is done. Else raises Suspend, End or StepError."""
        while True:
            if (asking := self.checkpoint.asking) and asking.again:
                self._await_renewal(self._grant_of(asking.step), ())
            try:
                return self.walk()
            except _Lapsed as lapse:
                self._renew(lapse.operation)

    def request(self, request_id: str) -> Request:
        found = self._at_hand.get(request_id)
        return found if isinstance(found, Request) else requests.load(self.tx, request_id)

    def operation(self, operation_id: str) -> Operation:
        found = self._at_hand.get(operation_id)
        return found if isinstance(found, Operation) else operations.load(self.tx, operation_id)

    def call(self, step: Http, frame: Frame, place: Place) -> Any:
        record = self.checkpoint.live[frame["position"]]
        if record.operation is None:
            plan = planning.plan(self, self.setup.connectors, step, place)
            made = operations.record(self.tx, self.operation_id(step, place), step.name, plan)
            self._at_hand[made.id] = made
            record.operation = made.id
            record.input = {
                "method": plan.call.method,
                "url": plan.call.where,
                "body": plan.call.text or None,
            }
            if step.name in self.definition.watched_steps:
                self.checkpoint.reads[step.name] = plan.call
        operation = self.operation(record.operation)
        if operation.state == "withheld":
            record.withheld = True
            self._close(frame, "skipped")
            frame.clear()
            self.checkpoint.epoch += 1
            raise _Lapsed(operation)
        if step.name in self.definition.steps_whose_input_is_read:
            frame["kept"] = {"input": record.input}
        if operation.state == "failed":
            raise StepError.of(operation.outcome.error or {})
        moving_on = operation.state == "unknown" and operation.plan.on_unknown == "move-on"
        if operation.state == "succeeded" or moving_on:
            return operation.outcome.response
        record.status = "waiting" if operation.state in ("unknown", "accepted") else "running"
        raise Suspend

    def gate(self, step: Gate, frame: Frame, place: Place) -> Any:
        record = self.checkpoint.live[frame["position"]]
        step_run = records.step_run_id(self.run.id, record.position)
        grant = Grant(step=step.name, step_run=step_run, verdict="approved", path=place.path, names=place.names)
        record.status = "waiting_for_input"
        request = self._await_answer(step, grant, (), record)
        self.checkpoint.grants.append(grant)
        output = self._take_answer(step, grant, request)
        if request.state == "expired":
            frame["kept"] = {"output": output}
            raise StepError("TimeoutError", f"nobody answered `{step.name}` in time")
        return output

    def _await_answer(
        self, gate: Gate, grant: Grant, changes: Sequence[Change], record: StepRun | None = None
    ) -> Request:
        """The request that settled this gate. Opens one if there is none, or the last was superseded."""
        state = self.checkpoint
        request = self.request(state.asking.request_id) if state.asking else None
        if request is None or request.state == "superseded":
            state.asking = None
            changes = request.ballot.changes if request else changes
            request = freeze(self, self.setup, self.run, gate, grant, changes, self.tx.now)
            lifecycle.open_request(self.tx, self.setup.rules, request, self.context(Place(names=grant.names)))
            state.requests = request.version
            state.asking = Asking(step=gate.name, request_id=request.id, again=record is None)
            if record:
                question = request.question
                record.input = {
                    "message": f"{question.title}\n\n{question.evidence}".strip(),
                    "schema": question.form,
                }
        if request.state == "pending":
            raise Suspend
        state.asking = None
        if request.state == "cancelled":
            raise StepError("PolicyError", request.ballot.problem)
        return request

    def _take_answer(self, gate: Gate, grant: Grant, request: Request) -> dict[str, Any]:
        grant.request_id = request.id
        if request.state == "expired":
            grant.verdict = "expired"
            return gate_output({"approved": False} if gate.is_approval else {}, "system", iso(self.tx.now), "timeout")
        last = request.ballot.votes[-1]
        votes = request.ballot.votes if last.approved else [last]
        response = {key: value for vote in votes for key, value in vote.answer.items()}
        if isinstance(gate, WaitForApproval):
            response = {"approved": last.approved}
        grant.verdict = "approved" if last.approved else "rejected"
        if last.approved:
            self.checkpoint.cards[request.id] = Progress()
        return gate_output(response, ", ".join(vote.name for vote in votes), iso(last.at), last.actor.via)

    def _renew(self, withheld: Operation) -> None:
        outcome, state = withheld.outcome, self.checkpoint
        grant = next((each for each in state.grants if each.request_id == outcome.voided), None)
        if grant is None:
            return  # it has been renewed since, so the write is simply planned again
        lifecycle.supersede(self.tx, self.setup.rules, self.request(outcome.voided or ""), outcome.changes)
        state.cards.pop(outcome.voided or "", None)
        for name, response in outcome.fresh_reads.items():
            state.steps[name] = {"output": response}
        try:
            changed = [("steps", name) for name in outcome.fresh_reads]
            refresh(self, changed, Place(names=grant.names), writes_may_differ=True)
        except Conflict as conflict:
            raise StepError("ApprovalError", f"a watched value changed, and {conflict}; start a new run") from None
        self._await_renewal(grant, outcome.changes)

    def _await_renewal(self, grant: Grant, changes: Sequence[Change]) -> None:
        gate = self.definition.gate(grant.step)
        request = self._await_answer(gate, grant, changes)
        self.checkpoint.steps[gate.name] = {"output": self._take_answer(gate, grant, request)}
        # The run may be inside a branch that the first answer chose, so a no cannot be routed: it ends the run.
        if grant.verdict == "rejected":
            raise End(Ending(status="completed", outcome="rejected"))
        if grant.verdict == "expired":
            raise StepError("TimeoutError", f"nobody answered `{gate.name}` in time")
        try:
            refresh(self, [("steps", gate.name)], Place(names=grant.names), writes_may_differ=True)
        except (Conflict, ExpressionError) as conflict:
            raise StepError("ApprovalError", f"the new answer differs, and {conflict}; start a new run") from None

    def _grant_of(self, step: str) -> Grant:
        return next(grant for grant in self.checkpoint.grants if grant.step == step)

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
        self._close(frame, "completed").output = output

    def failed(self, step: BaseStep, frame: Frame) -> None:
        if "position" not in frame:
            self.began(step, frame)
        self._close(frame, "failed").error = frame["error"]

    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None:
        self.began(step, frame)
        self._close(frame, "skipped").withheld = True
        self.tx.audit("step.withheld", self.run.id, step=step.name, gates=sorted(gates))

    def _close(self, frame: Frame, status: Status) -> StepRun:
        return self.close_step(frame["position"], status)

    def close_step(self, position: int, status: Status) -> StepRun:
        record = self.checkpoint.live.pop(position)
        record.status, record.finished_at = status, self.tx.now
        self.finished_steps.append(record)
        return record
