"""A case in words: what happened, what each command will do, and what came of those that were given.

The console, the API and the command line all say the same.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from nodgate_bot import failure_text
from nodgate_bot.failure_text import Failure
from nodgate_bot.platforms import titles
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.words import Words
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.services.cases import CaseWithCommands, ListedCase

_LONGEST_SUMMARY = 120
_MOST_NAMED = 6
_TRIES = ("retry", "reconcile")


class CaseText:
    def __init__(self, listed: ListedCase, rules: Rules, say: Words) -> None:
        self.case = listed.case
        self.subject = listed.subject
        self.title = titles.of_run(listed.subject.title, listed.run.workflow_id, say)
        self.taker = rules.name_of(listed.taker) if listed.taker else ""
        self._run = listed.run
        self._operation = listed.operation
        self._rules = rules
        self._say = say
        self._is_undo = listed.operation.plan.undoes is not None
        self._system = failure_text.system_of(listed.operation, say)
        self.step = self._name_of_step()

    @property
    def headline(self) -> str:
        """Which step is in trouble, and in what kind."""
        return self._say(f"case.is.{self.case.kind}", step=self.step)

    @property
    def why(self) -> Failure:
        return failure_text.of_call(self._operation, self._say)

    @property
    def settlement(self) -> str:
        """Who closed it, and how. Empty while it is not closed."""
        say = self._say
        if self.case.state != "closed":
            return ""
        settled = self.case.settlement
        if settled is None:  # closed by an earlier release, which kept only the commands
            outcome = self._state(self._operation.state)
            if not self.case.history:
                return outcome
            return say("two-sentences", first=self.event(self.case.history[-1]), second=outcome)
        if f"command.{settled.how}" in say:
            who = self._given(settled.by, settled.how, "settled")
            return say("two-sentences", first=who, second=self._came_of(settled.how, settled.outcome))
        who = say(f"case.settled.{settled.how}", who=self._rules.name_of(settled.by))
        return say("two-sentences", first=who, second=self._state(settled.outcome))

    def label(self, command: str) -> str:
        """The words on the command's button."""
        say = self._say
        if self._is_undo and command == "compensate":
            command = "retry"
        variant = f"command.{command}.undo"
        return say(variant if self._is_undo and variant in say else f"command.{command}")

    def will_do(self, command: str, options: CaseWithCommands) -> str:
        say = self._say
        values = {"step": self.step, "system": self._system, "needs": ", ".join(options.needs)}
        sentences: list[str] = [say(key, **values) for key in self._means(command, options)]
        first, *rest = sentences
        if command == "compensate":
            rest += self._listing("undone", options.undoable) or [say("command.nothing-to-undo")]
            rest += self._listing("stays", options.lasting)
        if command == "terminate":
            rest += self._listing("stays", Counter(options.undoable) + Counter(options.lasting))
        if command in ("compensate", "terminate"):
            rest += self._listing("may-stay", options.uncertain)
        for sentence in rest:
            first = say("two-sentences", first=first, second=sentence)
        return first

    def event(self, entry: Mapping[str, Any]) -> str:
        """Who did what, for an entry of its history."""
        if entry["command"] not in ("take", "give-back"):
            return self._given(entry["by"], entry["command"], "chose")
        who = self._rules.name_of(entry["by"])
        if entry["from"]:
            return self._say("case.took-over", who=who, other=self._rules.name_of(entry["from"]))
        return self._say("case.took" if entry["command"] == "take" else "case.gave-back", who=who)

    def result(self, entry: Mapping[str, Any]) -> str:
        """What came of a command in its history. Empty for any other entry."""
        if "result" not in entry:
            return ""
        if entry["result"] is None:
            return self._say("case.came.working")
        return self._came_of(entry["command"], entry["result"])

    def _means(self, command: str, options: CaseWithCommands) -> list[str]:
        """The keys of the phrases that say what the command does."""
        operation = self._operation
        has_ended = self._run.finished_at is not None
        variant = ""
        if self._is_undo:
            variant = ".undo"
        elif has_ended or self._run.checkpoint.ending:
            variant = ".ended"
        elif operation.plan.by_caller:
            variant = ".by-caller"
        key = f"command.{command}.means"
        keys = [key + variant if key + variant in self._say else key]
        if command == "retry" and options.retry_needs_reason:
            keys.append("command.retry.on-your-word")
        elif command == "retry" and operation.tries.in_doubt:
            keys.append("command.retry.is-safe")
        if command == "retry" and options.pause:
            keys.append("command.retry.paused")
        if command == "terminate" and operation.tries.in_doubt:
            keys.append("command.terminate.stays-open")
        return keys

    def _listing(self, fate: str, writes: Mapping[str, int]) -> list[str]:
        say = self._say
        names = [
            say("run.step-times" if count > 1 else "run.step-once", step=one_line(name, _LONGEST_SUMMARY), count=count)
            for name, count in writes.items()
        ]
        shown = names[:_MOST_NAMED] + (["…"] if len(names) > _MOST_NAMED else [])
        return [say(f"command.{fate}", steps=say("comma").join(shown))] if names else []

    def _given(self, by: str, command: str, verb: str) -> str:
        return self._say(f"case.{verb}", who=self._rules.name_of(by), command=self.label(command))

    def _came_of(self, command: str, state: str) -> str:
        if command == "skip" and self._operation.tries.in_doubt:
            return self._state(state)
        is_a_try = command in _TRIES or (command == "compensate" and self._is_undo)
        if is_a_try or command == "resolve" or state == "succeeded":
            return self._say("case.came.supply") if command == "supply" else self._state(state)
        return self._say(f"case.came.{command}")

    def _state(self, state: str) -> str:
        if state in ("accepted", "reconciling") or (state == "skipped" and self._operation.tries.in_doubt):
            state = "unknown"
        known = state if state in ("succeeded", "failed", "unknown", "withheld") else "not-sent"
        return self._say(f"case.came.{'undo-' if self._is_undo and known != 'withheld' else ''}{known}")

    def _name_of_step(self) -> str:
        """A direct approval's one step has a name that nobody chose, so it goes by its action's."""
        plan = self._operation.plan
        return one_line(plan.call.target if plan.by_caller else self.subject.summary, _LONGEST_SUMMARY)
