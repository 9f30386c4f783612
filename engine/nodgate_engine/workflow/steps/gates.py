"""Steps that wait for a person."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from nodgate_engine.values import Duration, Setting
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.document import Location
from nodgate_engine.workflow.steps.base import BaseStep, step_type
from nodgate_engine.workflow.steps.slack import Channels


class GateParams(Setting):
    message: str = Field("", max_length=10240)
    channels: Channels = Channels()
    policy: str | None = None
    watch: tuple[str, ...] = ()
    """Paths into earlier reads, which are repeated before each covered write."""
    editable: tuple[str, ...] = ()
    """Inputs that an approver may change."""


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
        yield ("with",), self.with_.model_dump(by_alias=True, exclude={"policy", "watch", "editable"})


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
