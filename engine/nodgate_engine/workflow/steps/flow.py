"""Steps that steer a run: gates, branches, loops, pauses and endings."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nodgate_engine.expressions import Path, condition_reads, template_reads
from nodgate_engine.values import Duration, Setting, seconds
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.document import Location
from nodgate_engine.workflow.steps.base import BaseStep, Condition, Name, OnFailure, Part, Steps, step_type
from nodgate_engine.workflow.steps.slack import Channels

MAX_ITERATIONS = 2000


# Gates


class GateParams(Setting):
    message: str = Field("", max_length=10240)
    channels: Channels = Channels()
    policy: str | None = None
    watch: tuple[str, ...] = ()
    """Paths into earlier reads, which are repeated before each covered write."""
    editable: tuple[str, ...] = ()
    """Inputs that an approver may change."""
    revisable: bool = False
    """Whether a reviewer may send it back to its caller with a note."""


class InputParams(GateParams):
    form: Annotated[schemas.Schema, AfterValidator(schemas.declared)] = Field({"type": "object"}, alias="schema")


class ApprovalParams(GateParams):
    approve_label: str | None = Field(None, alias="approveLabel", max_length=256)
    reject_label: str | None = Field(None, alias="rejectLabel", max_length=256)


class Gate(BaseStep):
    with_: GateParams
    timeout: Duration

    @property
    def is_approval(self) -> bool:
        return True

    @cached_property
    def gates_in_scope(self) -> tuple[BaseStep, ...]:
        return (self,)

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_.model_dump(by_alias=True, exclude={"policy", "watch", "editable", "revisable"})


@step_type("waitForInput")
class WaitForInput(Gate):
    with_: InputParams = InputParams.model_validate({})
    timeout: Duration = 72 * 3600.0

    @property
    def is_approval(self) -> bool:
        field = self.with_.form.get("properties", {}).get("approved")
        return isinstance(field, dict) and field.get("type") in ("boolean", ["boolean"])


@step_type("waitForApproval")
class WaitForApproval(Gate):
    with_: ApprovalParams = ApprovalParams.model_validate({})
    timeout: Duration = 24 * 3600.0


# Branches and loops


class Compound(BaseStep):
    timeout: Duration | None = None

    has_steps = True
    takes_default_handling = False


class Group(Compound):
    """One iteration or one branch, when it has a timeout or failure handling of its own. Never written in a file."""

    steps: Steps

    @classmethod
    def around(cls, steps: Steps, name: str, timeout: float | None, on_failure: OnFailure | None = None) -> Steps:
        if timeout is None and on_failure is None:
            return steps
        return (cls.model_construct(name=name, type="group", steps=steps, timeout=timeout, on_failure=on_failure),)

    def bodies(self) -> Iterator[tuple[Location, Steps]]:
        yield ("steps",), self.steps


@step_type("if")
class If(Compound):
    condition: Condition
    steps: Steps
    else_: Steps = ()

    @model_validator(mode="after")
    def _has_one_condition(self) -> "If":
        if self.guard is not None:
            raise ValueError("an `if` step has a `condition` and no `if`; join the two with `and`")
        return self

    def bodies(self) -> Iterator[tuple[Location, Steps]]:
        yield ("steps",), self.steps
        yield ("else",), self.else_

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield ("condition",), self.condition
        yield from super().conditions()

    @cached_property
    def steering(self) -> frozenset[Path]:
        return condition_reads(self.condition)


class Case(Part):
    match: str | bool | int | float
    steps: Steps


@step_type("switch")
class Switch(Compound):
    expression: str
    cases: tuple[Case, ...] = Field(min_length=1)
    default: Steps = ()

    def bodies(self) -> Iterator[tuple[Location, Steps]]:
        yield from ((("cases", index, "steps"), case.steps) for index, case in enumerate(self.cases))
        yield ("default",), self.default

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("expression",), self.expression
        yield from ((("cases", index, "match"), case.match) for index, case in enumerate(self.cases))

    @cached_property
    def steering(self) -> frozenset[Path]:
        return template_reads(self.expression) | condition_reads(self.guard or False)


class IterationLimit(Part):
    limit: int = Field(ge=1, le=MAX_ITERATIONS)
    on_limit: Literal["continue", "fail"] = "continue"


def _as_limit(value: Any) -> Any:
    return {"limit": value} if isinstance(value, int) else value


class Loop(Compound):
    steps: Steps = Field(min_length=1)
    max_iterations: Annotated[
        IterationLimit, BeforeValidator(_as_limit, json_schema_input_type=int | IterationLimit)
    ] = IterationLimit.model_validate({"limit": MAX_ITERATIONS, "on-limit": "fail"})
    iteration_timeout: Duration | None = None
    iteration_on_failure: OnFailure | None = None

    @cached_property
    def body(self) -> Steps:
        return Group.around(self.steps, f"{self.name} iteration", self.iteration_timeout, self.iteration_on_failure)

    @cached_property
    def gates_in_scope(self) -> tuple[BaseStep, ...]:
        return ()

    def bodies(self) -> Iterator[tuple[Location, Steps]]:
        at = ("steps",) if self.body is self.steps else ()  # a group around the steps adds that part itself
        yield at, self.body


@step_type("foreach")
class Foreach(Loop):
    foreach: str | list[Any]

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("foreach",), self.foreach


@step_type("while")
class While(Loop):
    condition: Condition

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield ("condition",), self.condition
        yield from super().conditions()


@step_type("loop.break", "loop.continue")
class LoopControl(BaseStep):
    takes_default_handling = False


class Branch(Part):
    name: Name
    steps: Steps = Field(min_length=1)


@step_type("parallel")
class Parallel(Compound):
    foreach: str | list[Any] | None = None
    steps: Steps = ()
    branches: tuple[Branch, ...] = ()
    concurrency: int = Field(default=5, ge=1, le=20)
    mode: Literal["fail-fast", "settled"] = "fail-fast"
    branch_timeout: Duration | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> "Parallel":
        over_items = self.foreach is not None and bool(self.steps) and not self.branches
        named = len({branch.name for branch in self.branches}) == len(self.branches) >= 2
        if not over_items and not (named and self.foreach is None and not self.steps):
            raise ValueError("write either `foreach` and `steps`, or two or more `branches` with different names")
        return self

    @cached_property
    def arms(self) -> list[Steps]:
        """The steps of each named branch; over items, the one list that serves them all."""
        named = [(branch.name, branch.steps) for branch in self.branches] or [("branch", self.steps)]
        return [Group.around(steps, f"{self.name} {name}", self.branch_timeout) for name, steps in named]

    def bodies(self) -> Iterator[tuple[Location, Steps]]:
        for index, arm in enumerate(self.arms):
            at: Location = ("branches", index) if self.branches else ()
            yield at if self.branch_timeout is not None else (*at, "steps"), arm

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("foreach",), self.foreach


# Pauses and endings


def _duration_or_template(text: str) -> str:
    if "{" not in text:
        seconds(text)
    return text


class WaitParams(Part):
    duration: Annotated[str, AfterValidator(_duration_or_template)]


@step_type("wait")
class Wait(BaseStep):
    with_: WaitParams

    takes_default_handling = False

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with", "duration"), self.with_.duration


@step_type("workflow.output")
class Output(BaseStep):
    with_: dict[str, Any] = {}
    status: Literal["completed", "cancelled", "failed"] = "completed"

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_


class FailParams(Part):
    message: str = "the workflow ended itself as failed"
    reason: str = ""


@step_type("workflow.fail")
class Fail(BaseStep):
    with_: FailParams = FailParams()

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_.model_dump()
