"""Runs a workflow's steps from a checkpoint: order, conditions, gates' scopes and failure handling.

Each step notes how far it has got in a frame, so the interpreter can stop anywhere and go on from there later.
The same interpreter runs a workflow (`runner`) and previews it for a card (`preview`), so the two cannot drift apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from nodgate_engine import long_work
from nodgate_engine.approvals import requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.approvals.routing import Routing
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Pending, render
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plan import Plan
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.checkpoint import BlockFrame, Ending, Frame, Grant, StepRun
from nodgate_engine.runs.context import EngineConfig, Evaluator, Place, fixed_context, released_by, released_within
from nodgate_engine.runs.data_steps import compute
from nodgate_engine.runs.operation_updates import mark_unknown_if_restored
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import (
    BaseStep,
    Fail,
    Gate,
    Group,
    If,
    Loop,
    LoopControl,
    OnFailure,
    Output,
    Parallel,
    PureStep,
    Remote,
    Steps,
    Switch,
    Wait,
)

_NO_HANDLING = OnFailure()
_NOT_APPROVED = {"approved": False, "response": {"approved": False}}


class Suspend(Exception):
    """The run must wait for something outside it."""


class End(Exception):
    """The run is over, wherever it has got to. Without an ending, it is as if the last step had been done."""

    def __init__(self, ending: Ending | None = None) -> None:
        self.ending = ending


class LeaveIteration(Exception):
    """A `loop.continue` or, with `and_the_loop`, a `loop.break`."""

    def __init__(self, *, and_the_loop: bool) -> None:
        self.and_the_loop = and_the_loop


class Interpreter(Evaluator, ABC):
    """Decides which step comes next. A subclass says what a call, a gate, a wait and a loop do."""

    def run_steps(self) -> None:
        """Go on from the checkpoint's position. Returns when the last step is done."""
        self.block(self.definition.steps, self.checkpoint.cursor, Place())

    def block(self, steps: Steps, frame: BlockFrame, place: Place) -> None:
        while frame.at < len(steps):
            frame.step = frame.step or Frame()
            self.step(steps[frame.at], frame.step, place)
            frame.step = None
            frame.at += 1

    def step(self, step: BaseStep, frame: Frame, place: Place) -> None:
        """Run one step if its conditions allow, and handle its failure."""
        if frame.error is None:
            try:
                self._run_if_allowed(step, frame, place)
            except LeaveIteration:
                self.finished(step, frame, None)
                raise
            except StepError as failure:
                frame.error = failure.error
            except ExpressionError as failure:
                frame.error = StepError("ExpressionError", f"step `{step.name}`: {failure}").error
            else:
                return
            self._note_failure(step, frame, place)
        self._handle_failure(step, frame, frame.error, place)

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        """Do what the step is for, and keep its output."""
        output = self._output_of(step, frame, place)
        self.checkpoint.steps[step.name] = {"output": output} | frame.kept
        self.finished(step, frame, output)

    def way(self, step: If | Switch, place: Place) -> int | None:
        """Which of the step's bodies is to run. None, in a preview only, when that is not known yet."""
        if isinstance(step, If):
            answer = self.test(step.condition, place)
            if answer is None:
                return None
            return 0 if answer else 1
        values = self.render([step.expression, *(case.match for case in step.cases)], place)
        if any(isinstance(value, Pending) for value in values):
            return None
        wanted, *matches = (render("{{ value }}", {"value": value}) for value in values)
        return matches.index(wanted) if wanted in matches else len(matches)

    def either(self, blocks: list[Steps], place: Place) -> None:
        """Called when it is not known which of these blocks runs. Only a preview can go on."""
        raise StepError("ExpressionError", "a condition has no answer")

    def handling(self, step: BaseStep, place: Place) -> OnFailure:
        """The step's own `on-failure`, or else the workflow's if it applies."""
        if step.on_failure:
            return step.on_failure
        if step.takes_default_handling and place.takes_defaults:
            return self.definition.settings.on_failure or _NO_HANDLING
        return _NO_HANDLING

    def in_fallback(self, step: BaseStep, error: Any, place: Place) -> Place:
        return replace(
            place,
            names=place.names | {"error": error},
            released=place.released | released_by(step, self._rejected_gates()) | {step.name},
            failures=(*place.failures, step.name),
            takes_defaults=False,
        )

    def operation_id(self, step: BaseStep, place: Place, *destination: str) -> str:
        where = (self.checkpoint.epoch, *place.path, *place.failures, step.name, *destination)
        return operations.operation_id(str(self.fixed["execution"]["id"]), *where)

    def end_iteration(self, step: Loop, place: Place) -> None:
        self.leave_scope(place.path)

    def leave_scope(self, path: tuple[str | int, ...]) -> None:
        """The gates inside these iterations cover nothing more."""
        self.checkpoint.grants = [grant for grant in self.checkpoint.grants if grant.path[: len(path)] != path]

    @abstractmethod
    def call(self, step: Remote, frame: Frame, place: Place) -> Any:
        """The output of a step that calls another system or workflow."""

    @abstractmethod
    def gate(self, step: Gate, frame: Frame, place: Place) -> Any:
        """The output of a gate."""

    @abstractmethod
    def repeat(self, step: Loop | Parallel, frame: Frame, place: Place) -> Any:
        """The output of a step that repeats its body."""

    @abstractmethod
    def wait(self, step: Wait, frame: Frame, place: Place) -> None:
        """Returns once the wait is over."""

    @abstractmethod
    def end(self, step: Output | Fail, frame: Frame, place: Place) -> None:
        """Raises End."""

    @abstractmethod
    def began(self, step: BaseStep, frame: Frame) -> None:
        """Told that a step has begun."""

    @abstractmethod
    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None:
        """Told that a step has ended well."""

    @abstractmethod
    def failed(self, step: BaseStep, frame: Frame) -> None:
        """Told that a step has failed, with `frame.error`."""

    @abstractmethod
    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None:
        """Told that a step does not run because these gates did not approve."""

    def _run_if_allowed(self, step: BaseStep, frame: Frame, place: Place) -> None:
        released = released_by(step, self._rejected_gates())
        if not frame.guard and not self._begin(step, frame, place, released):
            return
        if released:
            place = replace(place, released=place.released | released)
        self.perform(step, frame, place)

    def _begin(self, step: BaseStep, frame: Frame, place: Place, released: frozenset[str]) -> bool:
        """False if the step is skipped by its `if`, or withheld by a gate's no that no condition has read."""
        refused = {grant.step for grant in self.checkpoint.grants if grant.verdict != "approved"} - place.released
        if refused and not refused <= released_within(step, self._rejected_gates()):
            self.withheld(step, frame, refused)
            return False
        if step.guard is not None:
            answer = self.test(step.guard, place)
            self.checkpoint.guards[step.name] = answer
            if answer is False:
                return False
            frame.may_be_skipped = answer is None
        still_refused = refused - released
        if still_refused and not step.has_steps:
            self.withheld(step, frame, still_refused)
            return False
        frame.guard = True
        self.began(step, frame)
        return True

    def _output_of(self, step: BaseStep, frame: Frame, place: Place) -> Any:
        match step:
            case PureStep():
                return compute(self, step, place)
            case Remote():
                return self.call(step, frame, place)
            case Gate():
                return self.gate(step, frame, place)
            case Loop() | Parallel():
                return self.repeat(step, frame, place)
            case If() | Switch():
                self._branch(step, frame, place)
            case Group():
                frame.body = frame.body or BlockFrame()
                self.block(step.steps, frame.body, place)
            case Wait():
                self.wait(step, frame, place)
            case Output() | Fail():
                self.end(step, frame, place)
            case LoopControl():
                raise LeaveIteration(and_the_loop=step.type == "loop.break")
        return None

    def _branch(self, step: If | Switch, frame: Frame, place: Place) -> None:
        if frame.way is None:
            frame.way = self.way(step, place)
            self.checkpoint.choices[step.name] = frame.way
        bodies = [body for _, body in step.bodies()]
        if frame.way is None:
            self.either(bodies, place)
        else:
            frame.body = frame.body or BlockFrame()
            self.block(bodies[frame.way], frame.body, place)

    def _note_failure(self, step: BaseStep, frame: Frame, place: Place) -> None:
        self.checkpoint.steps[step.name] = {"error": frame.error} | frame.kept
        for member in step.family:
            if isinstance(member, Loop):
                self.leave_scope((*place.path, member.name))
        self._refuse_unasked([step], frame.error, place)
        self.failed(step, frame)

    def _handle_failure(self, step: BaseStep, frame: Frame, error: dict[str, Any], place: Place) -> None:
        """Run the step's fallback, and raise its error again unless `continue` lets the run go on."""
        handling = self.handling(step, place)
        inside = self.in_fallback(step, error, place)
        frame.fallback = frame.fallback or BlockFrame()
        try:
            self.block(handling.fallback, frame.fallback, inside)
        except StepError as failure:
            self._refuse_unasked(handling.fallback, failure.error, place)
            raise
        try:
            carry_on = self.test(handling.continue_, inside)
        except ExpressionError as problem:
            raise StepError("ExpressionError", f"`continue` of step `{step.name}`: {problem}") from None
        if carry_on is False:
            raise StepError.of(error)

    def _refuse_unasked(self, failed: Iterable[BaseStep], error: Any, place: Place) -> None:
        """Count each gate that the failed steps never reached as a no, or `continue` and `else` would get past it."""
        answered = {grant.step for grant in self.checkpoint.grants}
        unasked = [gate for step in failed for gate in step.gates_in_scope if gate.name not in answered]
        for gate in unasked:
            self.checkpoint.grants.append(Grant(step=gate.name, verdict="failed", path=place.path))
            self.checkpoint.steps[gate.name] = {"error": error, "output": _NOT_APPROVED}

    def _rejected_gates(self) -> set[str]:
        return {grant.step for grant in self.checkpoint.grants if grant.verdict == "rejected"}


class LiveInterpreter(Interpreter):
    """An interpreter of a stored run, inside a transaction. It is what gates and amendments see of the `Runner`."""

    def __init__(self, tx: Tx, config: EngineConfig, run: Run, changed: Iterable[Request | Operation] = ()) -> None:
        """`changed` has the requests and operations that the caller holds, which need not be read again."""
        definition = records.definition_of(tx, run, config.workflows)
        now = long_work.unchanging("now", lambda: tx.now)
        fixed = fixed_context(run, definition, config.public_url) | {"now": iso(now)}
        super().__init__(definition, run.checkpoint, fixed)
        self.tx = tx
        self.config = config.within(run.team)
        self.routing = Routing(config.rules, run.team, run.started_by)
        self.run = run
        self.finished_steps: list[StepRun] = []
        """Those that have ended in this transaction, and are not yet stored."""
        self.recorded: list[Operation] = []
        """The calls that its steps have made in this transaction. None is queued yet."""
        self._at_hand = {record.id: record for record in changed}

    def request(self, request_id: str) -> Request:
        found = self._at_hand.get(request_id)
        return found if isinstance(found, Request) else requests.load(self.tx, request_id)

    def operation(self, operation_id: str) -> Operation:
        found = self._at_hand.get(operation_id)
        return found if isinstance(found, Operation) else operations.load(self.tx, operation_id)

    def record_operation(self, operation_id: str, step: str, plan: Plan, *, patient: bool) -> Operation:
        operation = operations.record(self.tx, operation_id, step, plan, patient=patient)
        self._at_hand[operation.id] = operation
        self.recorded.append(operation)
        mark_unknown_if_restored(self.tx, self.config, self.run, operation)
        return operation

    def step_run(self, frame: Frame) -> StepRun:
        """The entry in the run's history of a step that has begun."""
        if frame.position is None:
            raise LookupError("the step has not begun")
        return self.checkpoint.live[frame.position]
