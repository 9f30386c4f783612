"""The step types, as they are written in a file."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, ValidationError, model_validator

from nodgate_engine.expressions import Path, condition_reads, template_reads
from nodgate_engine.values import Duration, Setting
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.document import Location

Condition = str | bool
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
Scalar = str | int | float | bool


def _kebab(name: str) -> str:
    return name.rstrip("_").replace("_", "-")


class Part(Setting):
    model_config = ConfigDict(alias_generator=_kebab)


def _parse_step(data: Any) -> "BaseStep":
    """A faulty step becomes `Unusable` rather than an error, so that the rest of the file is still checked."""
    if not isinstance(data, dict) or not isinstance(data.get("type"), str):
        raise ValueError("a step is a map with a `name` and a `type`")
    try:
        return STEP_TYPES.get(data["type"], Unusable).model_validate(data)
    except ValidationError as error:
        return Unusable.model_validate(data).model_copy(update={"errors": error.errors()})


Step = Annotated["BaseStep", PlainValidator(_parse_step)]
Steps = tuple[Step, ...]


class Retry(Part):
    max_attempts: int = Field(ge=1, le=100)
    """Retries after the first try, as Kibana counts them."""
    delay: Duration | None = None
    strategy: Literal["fixed", "exponential"] = "fixed"
    multiplier: float = Field(2, ge=1, le=100)
    max_delay: Duration | None = None
    jitter: bool = False
    condition: Condition | None = None


class OnFailure(Part):
    retry: Retry | None = None
    fallback: Steps = ()
    continue_: Condition = False


class BaseStep(Part):
    name: Name
    type: str
    description: str = ""
    if_: Condition | None = None
    on_failure: OnFailure | None = None

    has_steps: ClassVar[bool] = False
    takes_default_handling: ClassVar[bool] = True

    @property
    def guard(self) -> Condition | None:
        return None if self.if_ == "" else self.if_

    def blocks(self) -> Iterator[tuple[Location, Steps]]:
        """The lists of steps inside this one, and where each is written."""
        if self.on_failure:
            yield ("on-failure", "fallback"), self.on_failure.fallback

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield ("if",), self.guard
        if self.on_failure:
            yield ("on-failure", "continue"), self.on_failure.continue_
            if self.on_failure.retry:
                yield ("on-failure", "retry", "condition"), self.on_failure.retry.condition

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield from ()

    @cached_property
    def family(self) -> tuple["BaseStep", ...]:
        """This step and all those inside it, in the file's order."""
        return (self, *(member for _, block in self.blocks() for step in block for member in step.family))

    @cached_property
    def gates_in_scope(self) -> tuple["Gate", ...]:
        """The gates in this step's main body whose scope would reach past its end."""
        inner = (step for at, block in self.blocks() if at[0] != "on-failure" for step in block)
        return tuple(gate for step in inner for gate in step.gates_in_scope)

    @cached_property
    def steering(self) -> frozenset[Path]:
        """The context paths that decide whether this step runs, or which of its branches does."""
        return condition_reads(self.guard) if self.guard else frozenset()

    @cached_property
    def reads(self) -> frozenset[Path]:
        """The context paths that this step's own templates and conditions read."""
        tested = (condition_reads(text) for _, text in self.conditions() if text)
        return frozenset().union(*tested, *(template_reads(value) for _, value in self.templates()))


class Unusable(BaseStep):
    """A step of an unknown type, or a faulty one. A workflow that has one does not load."""

    model_config = ConfigDict(extra="ignore")
    on_failure: Any = None
    if_: Any = None
    description: Any = ""
    steps: Steps = ()
    else_: Steps = ()
    errors: Any = Field((), validation_alias="\0")

    def blocks(self) -> Iterator[tuple[Location, Steps]]:
        yield ("steps",), self.steps
        yield ("else",), self.else_

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield from ()


class ConsoleParams(Part):
    message: Any = ""


class Console(BaseStep):
    with_: ConsoleParams = ConsoleParams()
    timeout: Duration | None = None

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with", "message"), self.with_.message


class DataSet(BaseStep):
    with_: dict[str, Any]
    timeout: Duration | None = None

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_


class If(BaseStep):
    condition: Condition
    steps: Steps
    else_: Steps = ()

    has_steps = True
    takes_default_handling = False

    @model_validator(mode="after")
    def _has_one_condition(self) -> "If":
        if self.guard is not None:
            raise ValueError("an `if` step has a `condition` and no `if`; join the two with `and`")
        return self

    def blocks(self) -> Iterator[tuple[Location, Steps]]:
        yield ("steps",), self.steps
        yield ("else",), self.else_
        yield from super().blocks()

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield ("condition",), self.condition
        yield from super().conditions()

    @cached_property
    def steering(self) -> frozenset[Path]:
        return condition_reads(self.condition)


class HttpParams(Part):
    url: str | None = None
    path: str | None = None
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    headers: dict[str, Scalar] = {}
    query: dict[str, Scalar] = {}
    body: Any = None
    timeout: Duration | None = None
    fetcher: dict[str, Any] = {}

    @cached_property
    def request(self) -> dict[str, Any]:
        return self.model_dump(exclude={"timeout", "fetcher"})


class Effect(Part):
    summary: str = ""
    cost: str = ""
    read_only: bool | None = None
    irreversible: bool = False
    succeeded_when: str | None = None
    refused_when: str | None = None
    on_unknown: Literal["hold", "resend", "move-on"] = "hold"


class Http(BaseStep):
    connector_id: str | None = None
    with_: HttpParams = HttpParams()
    timeout: Duration | None = None
    effect: Effect = Effect()

    @property
    def is_write(self) -> bool:
        if self.effect.read_only is not None:
            return not self.effect.read_only
        return self.with_.method not in ("GET", "HEAD")

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("connector-id",), self.connector_id
        yield ("with",), self.with_.request
        yield ("effect",), {"summary": self.effect.summary, "cost": self.effect.cost}

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield from super().conditions()
        yield ("effect", "succeeded-when"), self.effect.succeeded_when
        yield ("effect", "refused-when"), self.effect.refused_when


class WebhookChannel(Part):
    connector_id: str
    message: str | None = None


class SlackChannels(Part):
    connector_id: str | None = None
    """Accepted and unused: cards go through the one configured Slack app."""
    channels: tuple[str, ...] = Field(min_length=1)
    message: str | None = None


class Channels(Setting):
    slack: WebhookChannel | None = None
    slack_api: SlackChannels | None = None


class GateParams(Setting):
    message: str = Field("", max_length=10240)
    channels: Channels = Channels()
    policy: str | None = None
    watch: tuple[str, ...] = ()
    """Paths into earlier reads, which are repeated before each covered write."""
    editable: tuple[str, ...] = ()
    """Inputs that an approver may change."""


class InputParams(GateParams):
    form: Annotated[schemas.Schema, AfterValidator(schemas.checked)] = Field({"type": "object"}, alias="schema")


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
    def gates_in_scope(self) -> tuple["Gate", ...]:
        return (self,)

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_.model_dump(by_alias=True, exclude={"policy", "watch", "editable"})


class WaitForInput(Gate):
    with_: InputParams = InputParams.model_validate({})
    timeout: Duration = 72 * 3600.0

    @property
    def is_approval(self) -> bool:
        field = self.with_.form.get("properties", {}).get("approved")
        return isinstance(field, dict) and field.get("type") in ("boolean", ["boolean"])


class WaitForApproval(Gate):
    with_: ApprovalParams = ApprovalParams.model_validate({})
    timeout: Duration = 24 * 3600.0


STEP_TYPES: dict[str, type[BaseStep]] = {
    "console": Console,
    "data.set": DataSet,
    "http": Http,
    "if": If,
    "waitForApproval": WaitForApproval,
    "waitForInput": WaitForInput,
}
