"""A run's checkpoint: where it has got to, and all that it needs to go on from there."""

from collections.abc import Iterator, Mapping
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer, SerializationInfo, ValidationInfo
from pydantic.alias_generators import to_camel

from nodgate_engine.calls import Call
from nodgate_engine.cards import Progress
from nodgate_engine.errors import Conflict
from nodgate_engine.messages import message
from nodgate_engine.operations.records import Report
from nodgate_engine.values import MutableRecord, Record, dump_json, sha256

FORMAT_VERSION = 2
"""Raise it when older code would misread what is stored, and add the step up to `read_checkpoint`."""
LARGE_VALUE = 8192
"""A value whose JSON is longer than this is stored once, beside the checkpoint, which only refers to it.

Otherwise a loop's list would be read and written again with each of the loop's writes.
"""
_REFERENCE = "$stored"

Status = Literal[
    "queued",
    "pending",
    "running",
    "waiting",
    "waiting_for_input",
    "waiting_for_child",
    "completed",
    "failed",
    "cancelled",
    "timed_out",
    "skipped",
]
RunOutcome = Literal["succeeded", "rejected", "expired", "failed", "compensated", "cancelled"]
GateVerdict = Literal["approved", "rejected", "expired", "failed"]
UnreliableValue = tuple[tuple[str, ...], str]
"""The path of a value that a data step made out of a missing or mistyped one, and what was wrong."""


class NewerCheckpoint(Conflict, ValueError):
    """A later release stored the run. As a ValueError it fails one job, like any row that cannot be read."""


class LargeValues:
    """Collects the large values of a checkpoint, by digest, as it is written out."""

    def __init__(self, already_stored: Mapping[str, Any]) -> None:
        self.in_use: dict[str, Any] = {}
        self._digests = {id(value): digest for digest, value in already_stored.items()}

    def reference_or_value(self, value: Any) -> Any:
        digest = self._digests.get(id(value))  # the very object that was loaded is not looked at again
        if digest is None:
            text = dump_json(value)
            # A value that looks like a reference is stored apart too, so no caller's data can pass for one.
            if len(text) <= LARGE_VALUE and not _is_reference(value):
                return value
            digest = sha256(text)
        self.in_use[digest] = value
        return {_REFERENCE: digest}


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and _REFERENCE in value


def _write_value(value: Any, info: SerializationInfo) -> Any:
    return info.context.reference_or_value(value) if isinstance(info.context, LargeValues) else value


def _read_value(value: Any, info: ValidationInfo) -> Any:
    return info.context[value[_REFERENCE]] if info.context and _is_reference(value) else value


Value = Annotated[Any, BeforeValidator(_read_value), PlainSerializer(_write_value)]
"""A workflow's own data, which may be large. Never change one in place: transactions share it."""


class Frame(MutableRecord):
    """How far one step has got. Frames nest as steps do."""

    guard: bool = False
    """Its `if` has let it begin."""
    may_be_skipped: bool = Field(default=False, exclude=True)
    """In a preview: the answer to its `if` is not known yet."""
    position: int | None = None
    """Its number in the run's history, once it has begun."""
    error: dict[str, Any] | None = None
    kept: dict[str, Value] = Field(default_factory=dict)
    """What later steps can read under `steps.NAME`, whether it succeeds or fails."""
    until: float | None = None
    """Of a `wait`: when it ends."""
    way: int | None = None
    """Of an `if` or a `switch`: which of its bodies runs."""
    items: Value = None
    """Of a `foreach` or a `parallel`: its list."""
    index: int | None = None
    """Of a loop: the iteration that it is in."""
    branches: "list[BranchFrame] | None" = None
    body: "BlockFrame | None" = None
    fallback: "BlockFrame | None" = None
    reported: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    """Of a `chat.send` that was approved again: the destinations that were done by then, and their last operations."""

    @property
    def is_new(self) -> bool:
        return not self.guard and self.error is None

    def reset(self) -> None:
        """Have the step begin again."""
        vars(self).update(vars(Frame()))

    def and_inner(self) -> Iterator["Frame"]:
        """This frame, and those of all the steps under way inside it."""
        yield self
        for block in (self.body, self.fallback, *(branch.body for branch in self.branches or ())):
            if block is not None and block.step is not None:
                yield from block.step.and_inner()


class BlockFrame(MutableRecord):
    """How far a list of steps has got. The outermost is the run's position."""

    at: int = 0
    """The index of the step that is under way, or next."""
    step: Frame | None = None


class BranchFrame(MutableRecord):
    """How far one branch of a `parallel` has got, and the outputs and variables that only it can see."""

    body: BlockFrame | None = None
    result: dict[str, Value] | None = None
    steps: dict[str, dict[str, Value]] = Field(default_factory=dict)
    variables: dict[str, Value] = Field(default_factory=dict)


class StepRun(MutableRecord):
    """One entry in a run's history: one step, run once."""

    position: int
    name: str
    type: str
    status: Status = "running"
    input: Any = None
    output: Any = None
    error: dict[str, Any] | None = None
    withheld: bool = False
    operation: str | None = None
    reports: dict[str, list[str]] = Field(default_factory=dict, exclude_if=not_)
    """A `chat.send` has these in place of one operation: for each destination, those of its parts so far."""
    path: tuple[str | int, ...] = Field(default=(), exclude_if=not_)
    """The name and index of each loop iteration around it."""
    started_at: float
    finished_at: float | None = None

    @property
    def all_operations(self) -> list[str]:
        return [self.operation] if self.operation else [each for ids in self.reports.values() for each in ids]

    @property
    def latest_operations(self) -> list[str]:
        """Those that may still be under way."""
        return [self.operation] if self.operation else [ids[-1] for ids in self.reports.values()]


class Grant(MutableRecord):
    """A gate's answer, for as long as the run is inside its scope."""

    step: str
    step_run: str = ""
    request_id: str | None = None
    verdict: GateVerdict
    path: tuple[str | int, ...]
    """The loop iterations that the gate is in."""
    names: dict[str, dict[str, Value]] = Field(default_factory=dict)
    """What those loops add to the context, for asking again."""
    amended: tuple[str, ...] = ()
    """The inputs that have been changed since the answer."""
    position: int | None = None
    """The gate's number in the run's history. None if it could not ask."""


class Decline(Record):
    """A gate's no, timeout or error, placed among the positions of the run's steps."""

    begins: int
    """What was written from here up to the gate is undone: the start of its loop iteration, or of the run."""
    at: int
    ends: int
    """What was written from the gate up to here was written because of the answer, and stays."""


class LoopAnswer(Record):
    """The best answer that any iteration of a loop has had."""

    loop: str
    verdict: GateVerdict
    at: int


class OpenGate(Record):
    """The gate whose request is waiting for an answer."""

    step: str
    request_id: str
    again: bool = False
    """The gate was passed earlier, and its approval has lapsed."""


class Ending(Record):
    """How a run will end, once nothing is under way and its compensations are done."""

    status: Status
    outcome: RunOutcome
    error: dict[str, Any] | None = None
    compensate: bool = True
    forced: bool = False
    """An operator ended it: nothing is awaited or compensated."""


class CompensationOrder(MutableRecord):
    """The compensations that go strictly one after another, so that the next is known without reading them all."""

    ids: Value
    at: int = 0
    """The index of the one that is under way."""

    @property
    def current(self) -> str:
        return str(self.ids[self.at])


class Restored(Record):
    """How a run stood in the backup that it came out of."""

    epoch: int
    was_ending: bool


class Parent(Record):
    """The run that started this one. Templates see it as `parent`, with the names in camel case."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)

    workflow_id: str
    execution_id: str
    operation_id: str
    depth: int
    shown_by: dict[str, list[str]] = Field(default_factory=dict)
    """Each approved request above this run, with the steps through which its card reached it."""
    declined_by: dict[str, list[str]] = Field(default_factory=dict)
    """The same for each no that led to this run."""
    doubts: list[UnreliableValue] = Field(default_factory=list)
    """Among the inputs that it gave."""
    formats_values: bool = Field(default=False, exclude_if=not_)
    """As its own checkpoint has it, since its cards showed this run's messages."""


class Checkpoint(MutableRecord):
    format_version: int = FORMAT_VERSION

    # What templates can read.
    inputs: dict[str, Value]
    metadata: dict[str, Any] = Field(default_factory=dict)
    steps: dict[str, dict[str, Value]] = Field(default_factory=dict)
    variables: dict[str, Value] = Field(default_factory=dict)
    parent: Parent | None = None
    doubts: list[UnreliableValue] = Field(default_factory=list)
    """No policy decides by these values."""
    may_hold_masks: bool = True
    """False until a secret has been masked in an answer. Of a run that the first release stored, it is not known."""
    formats_values: bool = Field(default=False, exclude_if=not_)
    """False of a run that began before chat steps drew Markdown. It goes on sending what its cards have shown."""

    # Where the run is.
    cursor: BlockFrame = Field(default_factory=BlockFrame)
    positions: int = 0
    """How many steps have begun."""
    live: dict[int, StepRun] = Field(default_factory=dict)
    """The steps that are under way, by position. Those that have ended are rows of their own."""
    choices: dict[str, int | None] = Field(default_factory=dict)
    """Which body each `if` and `switch` step last chose."""
    guards: dict[str, bool | None] = Field(default_factory=dict)
    """What each step's own `if` last gave."""
    iterations: dict[str, int] = Field(default_factory=dict)
    """By loop, the position at which its present iteration began."""
    wake_at: float | None = None
    queued_until: float | None = None
    awaited_by: str | None = None
    """The parent's operation that waits for this run."""

    # Its gates.
    requesters: list[str] = Field(default_factory=list)
    editors: dict[str, list[str]] = Field(default_factory=dict)
    """By input, the names of the approvers who have changed it since its caller last did."""
    asking: OpenGate | None = None
    requests: int = 0
    revision_keys: dict[str, str] = Field(default_factory=dict, exclude_if=lambda keys: not keys)
    """By the digest of the idempotency key that a direct approval was revised with, the request that this made."""
    grants: list[Grant] = Field(default_factory=list)
    declines: tuple[Decline, ...] = ()
    last_loop: LoopAnswer | None = None
    """Of the latest outermost loop in which a gate asked."""
    reads: dict[str, Call] = Field(default_factory=dict)
    """The calls behind watched values."""
    epoch: int = 0
    """Rises when people are asked again, so that a changed write gets a new idempotency key."""
    cards: dict[str, Progress] = Field(default_factory=dict)
    """What became of each approved request."""
    cards_to_save: set[str] = Field(default_factory=set)
    cards_to_redraw: set[str] = Field(default_factory=set)

    # Its writes, and its end.
    compensations: int = 0
    compensation_order: CompensationOrder | None = None
    early_reports: dict[str, Report] = Field(default_factory=dict)
    """By operation, while its own reply is still awaited."""
    skipped: list[str] = Field(default_factory=list)
    """The writes that an admin skipped, so that the run cannot be called a success."""
    restored: Restored | None = None
    ending: Ending | None = None
    outputs: dict[str, Any] | None = None
    not_undone: list[str] = Field(default_factory=list)

    @property
    def loops(self) -> list[Frame]:
        """The frames of the loops that the run is in."""
        outermost = self.cursor.step
        return [frame for frame in outermost.and_inner() if frame.index is not None] if outermost else []


def write_checkpoint(checkpoint: Checkpoint, large_values: LargeValues) -> dict[str, Any]:
    """The checkpoint as it is stored. Its large values are left in `large_values`."""
    stored = checkpoint.model_dump(context=large_values)
    return stored | {"large_values": list(large_values.in_use)}


def large_values_of(stored: Mapping[str, Any]) -> list[str]:
    """The digests of the values that `read_checkpoint` needs."""
    return list(stored.get("large_values", ())) if _version_of(stored) == FORMAT_VERSION else []


def read_checkpoint(run_id: str, stored: dict[str, Any], large_values: Mapping[str, Any]) -> Checkpoint:
    version = _version_of(stored)
    if version > FORMAT_VERSION:
        raise NewerCheckpoint(
            message(
                "execution {run} was stored by a newer nodgate, in format {version}, and this one reads up to {known};"
                " upgrade this gateway",
                run=run_id,
                version=version,
                known=FORMAT_VERSION,
            )
        )
    if version == 1:
        stored = _from_version_1(stored)
    return Checkpoint.model_validate(stored, context=large_values)


def _version_of(stored: Mapping[str, Any]) -> int:
    return int(stored.get("format_version", 1))


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has a step's `if` among the choices, as `if NAME`, and a gate's position only at the end of an id."""
    choices = stored.get("choices", {})
    grants = [
        grant | {"position": int(grant["step_run"].rpartition("-")[2])} if grant.get("step_run") else grant
        for grant in stored.get("grants", ())
    ]
    return stored | {
        "choices": {name: way for name, way in choices.items() if not name.startswith("if ")},
        "guards": {name.removeprefix("if "): held for name, held in choices.items() if name.startswith("if ")},
        "grants": grants,
    }
