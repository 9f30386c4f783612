from typing import Any, Literal

from pydantic import Field

from nodgate_engine.calls import Call
from nodgate_engine.cards import Progress
from nodgate_engine.operations.records import Report
from nodgate_engine.values import Changing, Record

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
Frame = dict[str, Any]
"""How far one step has got. Frames nest as steps do, so the outermost is the run's position."""


class Suspend(Exception):
    """The walk must wait for something outside it."""


class Ending(Record):
    status: Status
    outcome: RunOutcome
    error: dict[str, Any] | None = None
    compensate: bool = True
    forced: bool = False
    """An operator ended it: nothing is awaited or compensated."""


class End(Exception):
    """The run is over, wherever it has got to. Without an ending, it is as if the last step had been done."""

    def __init__(self, ending: Ending | None = None) -> None:
        self.ending = ending


class LeaveIteration(Exception):
    def __init__(self, *, and_the_loop: bool) -> None:
        self.and_the_loop = and_the_loop


class StepRun(Changing):
    position: int
    name: str
    type: str
    status: Status = "running"
    input: Any = None
    output: Any = None
    error: dict[str, Any] | None = None
    withheld: bool = False
    operation: str | None = None
    started_at: float
    finished_at: float | None = None


class Grant(Changing):
    """A gate's answer, for as long as the run is inside its scope."""

    step: str
    step_run: str = ""
    request_id: str | None = None
    verdict: GateVerdict
    path: tuple[str | int, ...]
    """The loop iterations that the gate is in."""
    names: dict[str, Any] = Field(default_factory=dict)
    """What those loops add to the context, for asking again."""
    amended: tuple[str, ...] = ()
    """The inputs that have been changed since the answer."""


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
    step: str
    request_id: str
    again: bool = False
    """The gate was passed earlier, and its approval has lapsed."""


class Restored(Record):
    """How a run stood in the backup that it came out of."""

    epoch: int
    was_ending: bool


class Checkpoint(Changing):
    inputs: dict[str, Any]
    metadata: dict[str, Any] = Field(default_factory=dict)
    requesters: list[str] = Field(default_factory=list)
    steps: dict[str, dict[str, Any]] = Field(default_factory=dict)
    variables: dict[str, Any] = Field(default_factory=dict)
    cursor: Frame = Field(default_factory=dict)
    positions: int = 0
    live: dict[int, StepRun] = Field(default_factory=dict)
    choices: dict[str, Any] = Field(default_factory=dict)
    """The way that each step's condition last went."""
    reads: dict[str, Call] = Field(default_factory=dict)
    """The calls behind watched values."""
    doubts: list[tuple[tuple[str, ...], str]] = Field(default_factory=list)
    """Values that data steps made out of missing or mistyped ones, and why. No policy decides by them."""
    grants: list[Grant] = Field(default_factory=list)
    declines: tuple[Decline, ...] = ()
    iterations: dict[str, int] = Field(default_factory=dict)
    """By loop, the position at which its present iteration began."""
    last_loop: LoopAnswer | None = None
    """Of the latest outermost loop in which a gate asked."""
    asking: OpenGate | None = None
    requests: int = 0
    epoch: int = 0
    """Rises when people are asked again, so that a changed write gets a new idempotency key."""
    cards: dict[str, Progress] = Field(default_factory=dict)
    """What became of each approved request."""
    cards_to_save: set[str] = Field(default_factory=set)
    compensations: int = 0
    early_reports: dict[str, Report] = Field(default_factory=dict)
    """By operation, while its own reply is still awaited."""
    skipped: list[str] = Field(default_factory=list)
    """The writes that an admin skipped, so that the run cannot be called a success."""
    wake_at: float | None = None
    queued_until: float | None = None
    parent: dict[str, Any] | None = None
    awaited_by: str | None = None
    """The parent's operation that waits for this run."""
    ending: Ending | None = None
    outputs: dict[str, Any] | None = None
    not_undone: list[str] = Field(default_factory=list)
    restored: Restored | None = None
    may_hold_masks: bool = True
    """False until a secret has been masked in an answer. Of a run that the first release stored, it is not known."""
