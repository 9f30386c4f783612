"""All that is needed to carry an operation out, fixed when it is recorded."""

import re
from collections.abc import Mapping, Sequence
from operator import not_
from typing import Any, Literal

from pydantic import Field

from nodgate_engine.calls import BY_CALLER, Call
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Piece, render_with
from nodgate_engine.values import Record

_GAP = "\0"
_EMPTY_SEGMENT = re.compile(r"(^|/)\x00+(/|$)")
_EMPTY_PARAMETER = re.compile(r"(^|=)\x00+(&|$)")


class Backoff(Record):
    """How often, and after what waits, a call is tried again."""

    retries: int = 5
    delay: float = 1.0
    multiplier: float = 2.0
    longest: float = 300.0
    jitter: bool = False
    condition: str | bool | None = None


class Watch(Record):
    """A read to repeat before the write. The approved values are in the request's intent."""

    request_id: str
    step: str
    call: Call
    paths: tuple[str, ...]


class LaterCall(Record):
    """A call that is rendered only when it is needed, as it may read the operation's receipt or result."""

    connector: str | None
    params: dict[str, Any]
    timeout: float
    backoff: Backoff


class Lookup(LaterCall):
    """A step's `reconcile`."""

    succeeded_when: str
    absent_when: str | None
    failed_when: str | None


class Ordering(Record):
    """When a compensation goes, among the others of its run."""

    priority: int
    after: tuple[str, ...]
    independent: bool


class CompensationTemplate(LaterCall):
    """A step's `compensate`, until the write has succeeded and it can be rendered."""

    ordering: Ordering
    notify: tuple[str, ...]
    lookup: Lookup | None


class Compensation(Record):
    """What makes an operation a compensation."""

    operation: str
    result: dict[str, Any] | None
    ordering: Ordering
    notify: tuple[str, ...]
    rank: int
    """Counts the run's confirmed writes, so that the latest can be undone first."""
    only_a_notice: bool
    """The write cannot be undone; this tells people so."""
    problem: str = ""
    """Why it could not be rendered."""


class ChildRun(Record):
    """The workflow that an operation starts, in place of sending a request."""

    workflow_id: str
    inputs: dict[str, Any]
    awaited: bool


class PartOfReport(Record):
    """Where an operation stands among those that take a report to one destination."""

    first: str
    """The id of the first of them, under which a card shows them all."""
    index: int
    count: int
    sent_since: float
    """It cannot have been sent earlier, so a search for it need go back no further."""
    first_reply: Any = None


class Plan(Record):
    call: Call
    is_write: bool
    definition_hash: str
    timeout: float
    backoff: Backoff
    succeeded_when: str | None = None
    refused_when: str | None = None
    on_unknown: Literal["hold", "resend", "move-on"] = "hold"
    outcome_timeout: float = 3600.0
    irreversible: bool = False
    hold: bool = False
    """A failure goes to an operator, rather than failing the step."""
    correctable: tuple[str, ...] = ()
    facts: dict[str, Any] = Field(default_factory=dict)
    """The part of the run's context that the plan's conditions and later calls read."""
    approvals: tuple[str, ...] = ()
    """The ids of the approved requests of its own run that cover it."""
    amended_since: tuple[str, ...] = ()
    """Those of them that were given before a change to an input from which the call is made."""
    watches: tuple[Watch, ...] = ()
    lookup: Lookup | None = None
    handler: CompensationTemplate | None = None
    undoes: Compensation | None = None
    child: ChildRun | None = None
    launched_by: str | None = None
    """In a child run, the parent's operation, whose approvals cover this write too."""
    part: PartOfReport | None = Field(default=None, exclude_if=not_)

    @property
    def by_caller(self) -> bool:
        """Its caller carries it out, as in a direct approval, and nothing is sent."""
        return self.call.method == BY_CALLER

    @property
    def is_own_write(self) -> bool:
        """A write that a step makes, as opposed to a compensation."""
        return self.is_write and self.undoes is None

    @property
    def has_parts(self) -> bool:
        """It takes several requests, as a long chat message does."""
        return len(self.call.bodies) > 1

    @property
    def is_later_part(self) -> bool:
        """It continues a report whose first part has arrived."""
        return self.part is not None and self.part.index > 0

    @property
    def made_from(self) -> str | None:
        """The operation that a card shows in its place: a compensation's write, or the first part of its report."""
        if self.undoes:
            return self.undoes.operation
        return self.part.first if self.part and self.is_later_part else None

    @property
    def has_more_parts(self) -> bool:
        """More of its report follows, in further operations."""
        return self.part is not None and self.part.index + 1 < self.part.count


def require_complete_url(params: Mapping[str, Any], context: Mapping[str, Any], *, with_query: bool = True) -> None:
    """Refuse an address with a value missing: `DELETE /reservations/{{ id }}` would name the whole collection."""
    queries = list((params.get("query") or {}).values()) if with_query else []
    for template in filter(None, (params.get("url"), params.get("path"))):
        path, _, query = _outline(template, context).partition("?")
        if _EMPTY_SEGMENT.search(path) or (with_query and _EMPTY_PARAMETER.search(query)):
            raise _refusal(template)
    for template in queries:
        if _EMPTY_PARAMETER.search(_outline(template, context)):
            raise _refusal(template)


def _outline(template: object, context: Mapping[str, Any]) -> str:
    """The rendered text, with a gap for each empty value and an `x` for each other."""
    rendered = render_with(template, context, _mark_gaps)
    return _GAP if rendered is None else str(rendered)


def _mark_gaps(pieces: Sequence[Piece]) -> str:
    return "".join(map(_outline_of_piece, pieces))


def _outline_of_piece(piece: Piece) -> str:
    if piece.origin == "author":
        return piece.text
    return "x" if piece.text else _GAP


def _refusal(template: object) -> StepError:
    return StepError("ValidationError", f"a value in `{str(template)[:200]}` is empty, so it would name something else")
