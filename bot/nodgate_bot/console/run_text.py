"""A run in words, for someone who did not write its workflow."""

from typing import NamedTuple

from nodgate_bot import failure_text
from nodgate_bot.console.pages.history import Value, input_values
from nodgate_bot.failure_text import Failure
from nodgate_bot.platforms import titles
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.words import Words
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.records import ItemPage, Mark, Overview, ShownCall, ShownStep, Vote
from nodgate_engine.workflow.steps.base import Steps

# What was safely undone is quiet. What is left of a run that went wrong is not.
_MARKS_BY_TONE: dict[str, tuple[Mark, ...]] = {
    "good": ("completed", "approved"),
    "bad": ("undo-failed", "failed", "timed_out", "rejected", "expired"),
    "warn": ("undo-unknown", "doubt", "stands", "paused", "retrying"),
    "busy": ("undoing", "awaited", "unclaimed", "waiting_for_input", "waiting_for_child", "waiting", "running"),
}
_TONES = {mark: tone for tone, marks in _MARKS_BY_TONE.items() for mark in marks}
_IN_TROUBLE = ("failed", "doubt", "retrying", "skipped")
_UNDO_IN_TROUBLE = ("undo-failed", "undo-unknown")
_LONGEST_SUMMARY = 200


class Node(NamedTuple):
    """One step of the workflow, with the steps inside it or, for a loop, its items."""

    step: ShownStep
    kind: str
    branches: list[tuple[str, list["Node"]]]
    items: ItemPage | None


class RunText:
    def __init__(self, overview: Overview, rules: Rules, say: Words) -> None:
        self._overview = overview
        self._run = overview.run
        self._rules = rules
        self._say = say
        self.title = titles.of_run(overview.title, overview.run.workflow_id, say)
        self.goes_on = overview.run.finished_at is None and overview.run.checkpoint.ending is None

    # Who

    @property
    def caller(self) -> str:
        if self._run.owner.kind == "schedule":
            return self._say("run.by-schedule")
        return self._rules.name_of_caller(self._run.started_by)

    @property
    def requesters(self) -> str:
        names = dict.fromkeys(map(self._rules.name_of, self._run.checkpoint.requesters))
        return self._say("comma").join(name for name in names if name != self.caller)

    def voters(self, *, approved: bool) -> str:
        votes = (vote for vote in self._overview.votes if vote.approved == approved)
        return self._say("comma").join(dict.fromkeys(map(self._voter, votes)))

    @property
    def inputs(self) -> list[Value]:
        return input_values(self._overview.definition.input_schema, self._overview.inputs, self._say)

    # What went wrong

    @property
    def failure(self) -> tuple[str, Failure] | None:
        """A heading, and the reason."""
        say = self._say
        overview = self._overview
        notes = [vote.note for vote in overview.votes if not vote.approved]
        if self._run.outcome == "rejected" and notes:
            return say("run.stopped"), Failure(say("why.rejected", who=self.voters(approved=False)), notes[-1])
        if self._run.outcome == "expired":
            return say("run.stopped"), Failure(say("why.never-claimed" if self._was_not_claimed else "why.expired"))
        if overview.error is None:
            return None
        step = overview.failed_step
        if step is None:
            return say("run.stopped"), failure_text.of_error(overview.error, say)
        why = next(filter(None, map(self.trouble, step.calls)), None) or failure_text.of_error(overview.error, say)
        return say("run.failed-at", step=self.name(step)), why

    @property
    def _was_not_claimed(self) -> bool:
        calls = (call for step in self._overview.steps.values() for call in step.calls)
        return any(call.operation and call.operation.plan.by_caller and call.mark == "not-sent" for call in calls)

    def trouble(self, call: ShownCall) -> Failure | None:
        if call.operation and call.mark in _IN_TROUBLE:
            return failure_text.of_call(call.operation, self._say)
        return None

    def undo_trouble(self, call: ShownCall) -> Failure | None:
        if call.undo and call.undo.operation and call.mark in _UNDO_IN_TROUBLE:
            return failure_text.of_call(call.undo.operation, self._say)
        return None

    def step_trouble(self, step: ShownStep) -> Failure | None:
        """For a step that failed with no call to blame, and not because a step inside it did."""
        definition = self._overview.definition.by_name.get(step.name)
        is_own = not (definition and definition.has_steps) and not any(call.operation for call in step.calls)
        error = step.record and step.record.error
        return failure_text.of_error(error, self._say) if error and is_own and step.mark != "expired" else None

    # Steps

    @property
    def nodes(self) -> list[Node]:
        return self._nodes(self._overview.definition.steps)

    def name(self, step: ShownStep) -> str:
        """A direct approval's steps have names that nobody chose."""
        by_caller = [call.action.where for call in step.calls if call.action.method == BY_CALLER]
        return one_line(by_caller[0] if by_caller else step.summary, _LONGEST_SUMMARY)

    def state(self, mark: Mark) -> str:
        return self._say("node.not-sent-yet" if mark == "not-sent" and self.goes_on else f"node.{mark}")

    def tone(self, mark: Mark) -> str:
        return _TONES.get(mark, "quiet")

    def action(self, call: ShownCall) -> ActionText:
        return ActionText(call.action, self._say)

    def is_read(self, call: ShownCall) -> bool:
        return call.operation is not None and not call.operation.plan.is_write

    def reads(self, call: ShownCall) -> str:
        system = failure_text.system_of(call.operation, self._say) if call.operation else ""
        return self._say("run.reads", system=system)

    def child_run(self, call: ShownCall) -> str:
        """The id of the run that the call started, if it started one."""
        operation = call.operation
        return (operation.receipt or {}).get("executionId", "") if operation and operation.plan.child else ""

    def _nodes(self, steps: Steps) -> list[Node]:
        nodes = []
        for step in steps:
            items = self._overview.loops.get(step.name)
            blocks = [] if items else [(path, block) for path, block in step.blocks() if block]
            branches = [(self._branch(path), self._nodes(block)) for path, block in blocks]
            kind = self._say(f"kind.{step.type}") if f"kind.{step.type}" in self._say else ""
            nodes.append(Node(self._overview.steps[step.name], kind, branches, items))
        return nodes

    def _branch(self, path: tuple[str | int, ...]) -> str:
        if path[0] in ("else", "default"):
            return self._say("run.otherwise")
        if "fallback" in path:
            return self._say("run.fallback")
        numbers = [part + 1 for part in path if isinstance(part, int)]
        return self._say("run.branch", number=numbers[0]) if numbers else ""

    def _voter(self, vote: Vote) -> str:
        if vote.actor.kind == "policy":
            return self._say("run.automatically", policy=vote.actor.principal)
        name = self._rules.name_of(vote.who)
        return name if vote.seat == vote.who else self._say("vote.for", by=name, grantor=self._rules.name_of(vote.seat))
