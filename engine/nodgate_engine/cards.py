"""The one neutral card that every surface draws. Its text is plain text, and its passages are Markdown."""

from operator import not_
from typing import Any, Literal

from pydantic import Field

from nodgate_engine.files import File
from nodgate_engine.passages import Passage, plain_text
from nodgate_engine.slots import Slot
from nodgate_engine.values import Record

NOTE_FIELDS = ("notes", "note", "reason", "comment")

Choice = Literal["approve", "reject", "respond"]
RequestState = Literal["pending", "approved", "rejected", "expired", "superseded", "cancelled"]
Result = Literal[
    "unclaimed",
    "running",
    "retrying",
    "paused",
    "waiting",
    "unknown",
    "held",
    "succeeded",
    "nothing-sent",
    "failed",
    "compensated",
    "stopped",
    "cancelled",
]
"""How far an approved action has got. `paused` is only ever drawn, and never stored."""
Purpose = Literal["ask", "reminder", "escalation", "result"]
"""Why a card was sent."""
EditOffer = Literal["none", "others-approve", "anyone-approves"]
"""Whether an edit could succeed and, if so, whether its editor could approve the new version too."""


class Destination(Record):
    """Where a report goes."""

    address: str
    """As the step's `to` has it, such as `connector:team-group`."""
    platform: str
    kind: Literal["channel", "person", "department", "group"]
    """A `group` is a group chat, or wherever a webhook posts."""
    name: str
    """The person's name if they are under `people`, the connector's name, or else the platform's id."""


class Action(Record):
    """One write as it will be sent."""

    step: str
    operation_id: str
    """Empty for a write in a child run, or in a loop whose length is not known yet."""
    summary: str = ""
    connector: str | None
    target: str
    """Stands for where the connector pointed, so that a change of that is noticed."""
    method: str
    where: str
    headers: dict[str, str] = Field(default_factory=dict)
    text: str = ""
    mentions: tuple[str, ...] = ()
    cost: str = ""
    undo: Literal["compensated", "irreversible", "none", "undoing"] = "none"
    """`undoing` marks a compensation that a no would send."""
    undo_by: str = ""
    """The call that compensates it or, if it is irreversible, sends a correction."""
    conditional: bool = False
    """Whether it is sent depends on something that is not known yet."""
    repeated: bool = False
    """It is in a loop whose length is not known yet."""
    slots: tuple[Slot, ...] | None = Field(default=None, exclude_if=lambda slots: slots is None)
    """Where values do not exist yet. None as the first release stored it, whose fingerprint must not change."""
    files: tuple[File, ...] = Field(default=(), exclude_if=not_)
    """Sent with it."""
    passages: tuple[Passage, ...] = Field(default=(), exclude_if=not_)
    """The report that `text` holds, if it is sent formatted."""
    destination: Destination | None = Field(default=None, exclude_if=not_)
    """Set for `chat.send`. Then `text` is the report's Markdown, and each mention is `all` or names a person."""
    filled: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Only on a decided card, which shows the write as it was made: the values that took its slots' places."""


class Change(Record):
    """Why people are asked again."""

    kind: Literal[
        "value", "reverted", "age", "policy", "voter", "target", "action", "definition", "restore", "altered", "budget"
    ]
    """`reverted` follows a `value` that only takes back a change which nobody had answered."""
    name: str = ""
    before: str = ""
    after: str = ""
    title: str = Field(default="", exclude_if=not_)
    """What the workflow's form calls this input."""
    is_secret: bool = Field(default=False, exclude_if=not_)
    """Its values are not to be shown."""


class Entered(Record):
    """The form from which a person started a run."""

    form: dict[str, Any]
    """Its JSON Schema."""
    values: dict[str, Any]
    secrets: tuple[str, ...]
    """The names of the fields that were filled in, and whose values are left out."""


class ChangesRequested(Record):
    """A reviewer has sent the request back to its caller."""

    by: str
    note: str
    on_behalf_of: str = ""
    """The name of the person whose delegated vote gave them the right."""


class Question(Record):
    """What a gate asks, rendered once on entry."""

    workflow: str
    requester: str
    title: str
    evidence: str = ""
    is_approval: bool
    form: dict[str, Any]
    """The JSON Schema of the answer."""
    approve_label: str | None = None
    reject_label: str | None = None
    editable: dict[str, Any] = Field(default_factory=dict)
    """JSON Schemas of the inputs that may be edited, with their present values as defaults."""
    changes: tuple[Change, ...] = ()
    files: tuple[File, ...] = Field(default=(), exclude_if=not_)
    """All that the approval covers, each once."""
    revisable: bool = Field(default=False, exclude_if=not_)
    """A reviewer may request changes."""
    edited_by: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """The names of those, other than its requester, who have changed its inputs."""
    passages: tuple[Passage, ...] = Field(default=(), exclude_if=not_)
    """The message from which `title` and `evidence` were taken. Without them, those are shown as plain text."""
    in_answer_to: ChangesRequested | None = Field(default=None, exclude_if=not_)
    """The note for which this version was made."""
    entered: Entered | None = Field(default=None, exclude_if=not_)

    @property
    def fields(self) -> dict[str, Any]:
        """The form's fields besides the decision itself."""
        properties = self.form.get("properties", {})
        return {name: field for name, field in properties.items() if name != "approved" or not self.is_approval}

    def terms(self, answer: dict[str, Any]) -> dict[str, Any]:
        """The part of an answer on which all approvers must agree. Each may write a note of their own."""
        notes = [name for name in NOTE_FIELDS if isinstance(answer.get(name), str) and not self._is_choice(name)]
        return {name: value for name, value in answer.items() if name not in ("approved", *notes)}

    def without_content(self, title: str) -> "Question":
        """Only who asked, and whether for an approval."""
        return Question(
            workflow=self.workflow, requester=self.requester, title=title, is_approval=self.is_approval, form={}
        )

    def with_own_message(self, message: str | tuple[Passage, ...]) -> "Question":
        """For a channel that has a message of its own. An earlier release stored that as plain text."""
        if isinstance(message, str):
            return self.model_copy(update={"evidence": message, "passages": ()})
        return self.model_copy(update={"evidence": plain_text(message), "passages": message})

    def _is_choice(self, name: str) -> bool:
        field = self.fields.get(name)
        return isinstance(field, dict) and "enum" in field


class Progress(Record):
    """What became of an approved action."""

    result: Result = "running"
    steps: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The step and state of each covered write that has been tried, by operation."""
    archived: dict[str, int] = Field(default_factory=dict)
    """By state, how many entries of a long `steps` are stored in the table `request_progress` instead."""
    problem: str = ""
    answered_by: str = Field(default="", exclude_if=not_)
    """If the problem is another system's answer, that system's name."""
    retry_until: float | None = None
    """While a receiver is down: when an operator takes over."""


class ShownVote(Record):
    by: str
    approved: bool
    note: str = ""
    automatic: bool = False
    on_behalf_of: str = ""
    """The name of the person who delegated this vote."""
    terms: dict[str, Any] = Field(default_factory=dict, exclude_if=not_)
    """What the first approver filled in, while others have yet to agree to it."""


class BudgetLeft(Record):
    """How one of a caller's budgets stands. Amounts are as people read them."""

    used: str
    left: str
    """Empty, as `whole` is, if the budget limits only the count."""
    whole: str
    count_left: int | None
    count: int | None
    period: str
    """Such as `1d`."""


class ShownAmount(Record):
    text: str
    """Empty under a policy that has no `amount`."""
    exact: str = ""
    """As a decimal, for adding up."""
    format: dict[str, Any] | None = None
    """The `amount_format` that `text` is in."""
    budget: BudgetLeft | None = None
    """With this request counted."""
    past_auto_budget: BudgetLeft | None = None
    """Set if that is why people are asked."""
    above_limits: tuple[str, ...] = ()
    """The names of the people and roles whose limits it is above."""


class Card(Record):
    """A request as people see it."""

    request_id: str
    run_id: str
    fingerprint: str
    expires_at: float
    question: Question
    actions: tuple[Action, ...]
    on_decline: tuple[Action, ...]
    state: RequestState
    asked_by: str = ""
    """The name of the key or the person that started the run."""
    asked_for: tuple[str, ...] = ()
    """The names of the other people for whom it was made."""
    amount: ShownAmount | None = None
    is_over_limit: bool = False
    """The yes of whoever this card is drawn for would not count, so it offers none."""
    stage: str = ""
    needed: int = 1
    """Approvals still wanted in this stage."""
    votes: tuple[ShownVote, ...] = ()
    changes_requested: ChangesRequested | None = None
    """While the state is `pending`, it waits for its caller and can only be rejected. It stays once that is over."""
    revised: bool = False
    """It was superseded by a version with other inputs."""
    edit: EditOffer = "none"
    """For whoever this card is drawn for."""
    last_vote_at: dict[str, float] = Field(default_factory=dict)
    """By the platform or other way through which it came."""
    progress: Progress | None = None
    paused: bool = False
    """A pause holds up its writes, or would if it were approved."""
    problem: str = ""
    """Why the request could not be put to anyone."""
    purpose: Purpose = "ask"
    link: str = ""
    """The request in the console. It holds no secret: whoever opens it must sign in."""
    tokens: dict[Choice, str] = Field(default_factory=dict)
    """Empty when the request is closed, or chat may only announce."""

    @property
    def settled(self) -> bool:
        """Nothing more is expected soon, so a platform that allows one edit should spend it now."""
        if self.state == "pending":
            return False
        return self.progress is None or self.progress.result not in ("unclaimed", "running")


class Alert(Record):
    """Tells an operator that a case has opened."""

    case_id: str
    case_version: int = 1
    """It tells a case that has opened again from a repeat of the same alert."""
    run_id: str
    workflow: str
    step: str
    kind: str
    problem: str
    answered_by: str = ""
    """As in `Progress`."""
    link: str = ""
    """The case in the console."""
    title: str = ""
    """Of the request that approved the write."""
    write: str = ""
    """Its summary, and the first values that it sends."""
    amount: str = ""
