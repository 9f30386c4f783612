"""Goes through the steps that a gate covers without doing anything, to find the writes that its card must show."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nodgate_engine import long_work, slots
from nodgate_engine.calls import Call
from nodgate_engine.cards import Action
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Path, Pending, evaluate_partial, render, render_partial, rendering
from nodgate_engine.files import File
from nodgate_engine.runs import attachments, loops, planner
from nodgate_engine.runs.checkpoint import BlockFrame, Checkpoint, Frame, Grant
from nodgate_engine.runs.context import EngineConfig, Evaluator, Place, overlaps
from nodgate_engine.runs.data_steps import compute, list_of
from nodgate_engine.runs.interpreter import End, Interpreter, LeaveIteration
from nodgate_engine.workflow import file_inputs, schemas
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import (
    MAX_RUN_DEPTH,
    BaseStep,
    ChatSend,
    Child,
    Condition,
    DataSet,
    Fail,
    Gate,
    Loop,
    Output,
    Parallel,
    PureStep,
    Remote,
    Steps,
    Wait,
    While,
)

_MOST_STEPS = 20_000
_LONGEST_WORK = 5.0
_MOST_TEXT = 4 * 1024 * 1024
_SHOWN = ("connector", "target", "method", "where", "headers", "text", "passages", "mentions", "files", "destination")


class TooMuchToShow(Exception):
    """Not a StepError, which the workflow's own failure handling could swallow."""


class _ScopeEnded(Exception):
    """The preview has left the loop iteration that the gate is in."""


@dataclass
class PreviewResult:
    """The writes that a gate covers, the steps that it covers, and what those read."""

    actions: list[Action] = field(default_factory=list)
    covered: dict[str, None] = field(default_factory=dict)
    reads: set[Path] = field(default_factory=set)
    steps_run: int = 0
    text_shown: int = 0
    began_at: float = field(default_factory=time.thread_time)


@dataclass(frozen=True, slots=True)
class _PendingForm(Pending):
    """A form's answer. Each field has a slot, and as a field may be left blank, so has the whole."""

    fields: Mapping[str, Any] = field(default_factory=dict)

    def child(self, key: str | int) -> Any:
        return self.fields.get(str(key), Pending(self.label).child(key))


def preview_from(real: Evaluator, config: EngineConfig, grant: Grant, answer: Any, result: PreviewResult) -> None:
    """Go on from where `real` stands, as if the gate had given this answer, to the end of its scope."""
    checkpoint = real.checkpoint
    own_copies = {
        "steps": checkpoint.steps | {grant.step: {"output": answer}},
        "variables": dict(checkpoint.variables),
        "cursor": _own_block(checkpoint.cursor),
        "choices": {},
        "guards": {},
        "grants": [*(other for other in checkpoint.grants if other.step != grant.step), grant],
    }
    preview = _Preview(real.definition, checkpoint.model_copy(update=own_copies), real.fixed, config, result)
    preview.own_files = attachments.in_inputs(real.definition, checkpoint.inputs)
    preview.grant = grant
    preview.answer = answer
    if grant.request_id:
        _forget_last_answer(preview, grant)
    with suppress(End, _ScopeEnded):
        preview.run_steps()


def _own_block(block: BlockFrame) -> BlockFrame:
    """A copy that a preview may move on. The values in it are shared, as nothing changes those in place."""
    frame = block.step
    if frame is None:
        return block.model_copy()
    inner: dict[str, Any] = {name: _own_block(each) for name in ("body", "fallback") if (each := getattr(frame, name))}
    if frame.branches:
        inner["branches"] = [
            branch.model_copy(update={"body": branch.body and _own_block(branch.body)}) for branch in frame.branches
        ]
    return BlockFrame(at=block.at, step=frame.model_copy(update=inner))


def form_output(output: Mapping[str, Any]) -> Pending:
    """The output of a `waitForInput` as a preview has to take it: not known yet, like all that is made from it."""
    label = f"answer: {', '.join(output['response'])}"
    return _PendingForm(label, {**output, "response": _PendingForm(label, output["response"])})


class _Preview(Interpreter):
    """Goes through the steps with placeholders for values that do not exist yet, and sends nothing."""

    def __init__(
        self,
        definition: Definition,
        checkpoint: Checkpoint,
        fixed: Mapping[str, Any],
        config: EngineConfig,
        result: PreviewResult,
    ) -> None:
        super().__init__(definition, checkpoint, {**fixed, "now": Pending("now")})
        self.grant = Grant(step="", verdict="approved", path=())
        self.answer: Any = None
        self.ancestors: tuple[str, ...] = ()
        """The steps through which this workflow is called, when it is a child."""
        self.own_files: Collection[File] = ()
        """Those that a report may carry."""
        self._config = config
        self._result = result
        self._may_have_left = False
        """A step that may have run would have ended the run or an iteration, so later writes are not certain."""

    def test(self, condition: Condition, place: Place) -> bool | None:
        return evaluate_partial(condition, self.context(place))

    def render(self, value: Any, place: Place) -> Any:
        return rendering.keeping_masks(render_partial, value, self.context(place))

    def detached(self) -> Evaluator:
        """All of a preview is one piece of long work already."""
        return self

    def step(self, step: BaseStep, frame: Frame, place: Place) -> None:
        """Skipped steps take time too, so they count."""
        long_work.pace()
        self._result.steps_run += 1
        if self._result.steps_run > _MOST_STEPS:
            raise TooMuchToShow(f"it covers more than {_MOST_STEPS:,} runs of steps")
        if time.thread_time() - self._result.began_at > _LONGEST_WORK:
            raise TooMuchToShow(f"the steps that it covers take more than {_LONGEST_WORK:g} s to preview")
        super().step(step, frame, place)

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if frame.may_be_skipped:
            frame.may_be_skipped = False
            with self._perhaps([step]):
                super().perform(step, frame, replace(place, maybe=True))
        else:
            super().perform(step, frame, place)
        if step.name != self.grant.step and (isinstance(step, Remote | Gate) or step.on_failure):
            self._preview_failure(step, place)

    def _preview_failure(self, step: BaseStep, place: Place) -> None:
        """A fallback may write too, and after `continue` later steps may look at the error."""
        handling = self.handling(step, place)
        if handling.fallback or handling.continue_ is not False:
            self._forget([step], family=handling.continue_ is not False)
            self.either([handling.fallback], self.in_fallback(step, Pending(f"{step.name}.error"), place))

    def either(self, blocks: list[Steps], place: Place) -> None:
        for block in blocks:
            with self._perhaps(block):
                self.block(block, BlockFrame(), replace(place, maybe=True))

    @contextmanager
    def _perhaps(self, steps: Iterable[BaseStep]) -> Iterator[None]:
        """Around steps that may or may not run: the preview goes on whatever they do."""
        try:
            yield
        except (End, LeaveIteration):
            self._may_have_left = True
        except StepError:
            pass
        self._forget(steps)

    def _forget(self, steps: Iterable[BaseStep], *, family: bool = True) -> None:
        """Forget what these steps would give, as they may not run."""
        members = [member for step in steps for member in step.family] if family else steps
        for member in members:
            if member.name != self.grant.step:
                self.checkpoint.steps[member.name] = Pending(member.name)  # type: ignore[assignment]
            if isinstance(member, DataSet):
                self.checkpoint.variables.update({key: Pending(key) for key in member.with_})

    def repeat(self, step: Loop | Parallel, frame: Frame, place: Place) -> Any:
        here = (*place.path, step.name)
        holds_the_gate = self.grant.path[: len(here)] == here
        if holds_the_gate or self._length_is_known(step, frame, place):
            loops.repeat(self, step, frame, place)
        else:
            self._forget([step])  # a later pass reads what an earlier one left
            name = "while" if isinstance(step, While) else "foreach"
            names = place.names | {name: Pending(name)}
            inside = replace(place, path=(*here, "each"), names=names, repeated=True)
            self.either([body for _, body in step.bodies()], inside)
        return Pending(f"{step.name}.output")

    def _length_is_known(self, step: Loop | Parallel, frame: Frame, place: Place) -> bool:
        if isinstance(step, While):
            return False
        written = getattr(step, "foreach", None)
        if frame.items is not None or written is None:
            return True
        return isinstance(list_of(self, written, step.name, place), list)

    def end_iteration(self, step: Loop, place: Place) -> None:
        super().end_iteration(step, place)
        if self._may_have_left:
            self._forget([step])

    def leave_scope(self, path: tuple[str | int, ...]) -> None:
        if self.grant.path[: len(path)] == path:
            raise _ScopeEnded
        super().leave_scope(path)

    def call(self, step: Remote, frame: Frame, place: Place) -> Any:
        frame.kept = {"input": Pending(f"{step.name}.input")}
        if isinstance(step, ChatSend):
            for call in planner.prepare_report(self._config, step, self.context(place), self.own_files):
                if call.where not in frame.reported:
                    self._show(step, place, call, call.where)
        elif step.is_write:
            if isinstance(step, Child):
                rendering.require_no_masks(step.request, self.context(place))
            self._show(step, place, planner.prepare(self._config, step, self.context(place)))
        if isinstance(step, Child):
            first = len(self._result.actions)
            self._show_child(step, place)
            self._inherit_undo(step, first)
        return Pending(f"{step.name}.output")

    def _inherit_undo(self, step: Child, first: int) -> None:
        """A step that calls a child is undone by the child's own compensations."""
        actions = self._result.actions
        undone_below = {action.undo for action in actions[first:]} == {"compensated"}
        if step.is_write and undone_below and actions[first - 1].undo == "none":
            actions[first - 1] = actions[first - 1].model_copy(update={"undo": "compensated"})

    def _show(self, step: Remote, place: Place, call: Call, *destination: str) -> None:
        context = self.context(place)
        self._result.text_shown += len(call.text) + len(call.where)
        if self._result.text_shown > _MOST_TEXT:
            raise TooMuchToShow("the writes that it covers hold more than 4 MiB of text")
        words: dict[str, Any] = {
            "summary": step.effect.summary and _as_text(render(step.effect.summary, context)),
            "cost": step.effect.cost and _as_text(render(step.effect.cost, context)),
            "undo_by": self._undo_by(step, context),
        }
        action = Action(
            step=" > ".join([*self.ancestors, step.name]),
            operation_id="" if self.ancestors or place.repeated else self.operation_id(step, place, *destination),
            undo=_undo_kind(step),
            conditional=place.maybe or self._may_have_left,
            repeated=place.repeated,
            slots=call.slots + slots.stored(**words) if any(words.values()) else call.slots,
            **words,
            **{name: getattr(call, name) for name in _SHOWN},
        )
        self._result.actions.append(action)

    def _undo_by(self, step: Remote, context: dict[str, Any]) -> str:
        if step.compensate is None:
            return ""
        later = {"steps": context["steps"] | {step.name: Pending(step.name)}, "operation": Pending("operation")}
        connector = step.compensate.connector_id or step.connector_id
        call = self._config.connectors.prepare(connector, "http", step.compensate.with_.request, context | later)
        return slots.joined([call.method, " ", slots.restored(call, "where", call.slots)])

    def _show_child(self, step: Child, place: Place) -> None:
        """What the child would write is part of what is being approved."""
        given = self.render(step.request, place)
        child = self._config.workflows[given["workflow-id"]].definition
        if child is None or len(self.ancestors) >= MAX_RUN_DEPTH:
            return
        unknown = {name: Pending(name) for name in ("workflow", "execution", "parent", "metadata", "event")}
        fixed = {**self.fixed, **unknown, "consts": child.consts}
        inputs = given["inputs"]
        if isinstance(inputs, dict):
            inputs = render_partial(schemas.defaults(child.input_schema), fixed | {"inputs": inputs}) | inputs
        checkpoint = Checkpoint(inputs={}, may_hold_masks=False).model_copy(update={"inputs": inputs})
        inner = _Preview(child, checkpoint, fixed, self._config, self._result)
        inner.ancestors = (*self.ancestors, step.name)
        handed_down = file_inputs.entries(child.input_schema, inputs) if isinstance(inputs, dict) else []
        inner.own_files = [file for file in self.own_files if file.model_dump() in handed_down]
        with suppress(End):
            inner.block(
                child.steps, BlockFrame(), Place(maybe=place.maybe or self._may_have_left, repeated=place.repeated)
            )

    def gate(self, step: Gate, frame: Frame, place: Place) -> Any:
        return self.answer if step.name == self.grant.step else Pending(f"{step.name}.output")

    def end(self, step: Output | Fail, frame: Frame, place: Place) -> None:
        raise End

    def began(self, step: BaseStep, frame: Frame) -> None:
        if not self.ancestors:
            self._result.covered[step.name] = None
            self._result.reads |= step.reads

    def wait(self, step: Wait, frame: Frame, place: Place) -> None:
        """A preview takes no time."""

    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None:
        """A preview leaves no record."""

    def failed(self, step: BaseStep, frame: Frame) -> None:
        """A preview leaves no record."""

    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None:
        """A preview leaves no record."""


def _forget_last_answer(preview: Interpreter, grant: Grant) -> None:
    """When a gate asks again, its card must not promise what data steps made of the last answer."""
    checkpoint = preview.checkpoint
    steps = preview.definition.by_name.values()
    other_loops = [step for step in steps if isinstance(step, Loop | Parallel) and step.name not in grant.path]
    in_other_loops = {member.name for loop in other_loops for member in loop.family}
    stale: set[Path] = {("steps", grant.step)}
    for step in steps:
        if not isinstance(step, PureStep) or step.name in in_other_loops:
            continue
        if "output" not in checkpoint.steps.get(step.name, {}):
            continue
        variables: list[Path] = [("variables", key) for key in step.with_] if isinstance(step, DataSet) else []
        if not overlaps(step.reads, stale):
            if overlaps(variables, stale):  # the latest write still wins
                checkpoint.variables.update(checkpoint.steps[step.name]["output"])
        elif not overlaps(step.reads, variables):  # a counter would count twice
            checkpoint.steps[step.name] = {"output": compute(preview, step, Place(grant.path, grant.names))}
            stale.update([("steps", step.name), *variables])


def _undo_kind(step: Remote) -> Literal["irreversible", "compensated", "none"]:
    if step.effect.irreversible or isinstance(step, ChatSend):
        return "irreversible"
    return "compensated" if step.compensate else "none"


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else slots.json_text(value)
