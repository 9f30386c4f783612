"""A card in words. Everything here is plain text; each platform decides how to lay it out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from nodgate_bot.platforms.forms import answer_fields
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.cards import Action, Alert, Card, Change, ShownVote
from nodgate_engine.slots import unmistakable

_FINAL_RESULTS = ("succeeded", "nothing-sent", "failed", "compensated", "stopped", "cancelled")
_UNREMARKABLE_HEADERS = ("content-type", "accept")


class CardText:
    def __init__(self, card: Card, words: Words) -> None:
        self.card = card
        run_by_caller = any(action.method == BY_CALLER for action in card.actions)
        self.say = words.for_calls() if run_by_caller else words

    @cached_property
    def title(self) -> str:
        return visible(self.card.question.title)

    @cached_property
    def evidence(self) -> str:
        return visible(self.card.question.evidence)

    @cached_property
    def label(self) -> str:
        """Why this card has come, or what has become of it."""
        card = self.card
        if card.state != "pending":
            return self.state
        if card.purpose == "ask" and not card.question.is_approval:
            return self.say("purpose.form")
        return self.say(f"purpose.{card.purpose}")

    @property
    def origin(self) -> str:
        """The workflow, and who asked."""
        return visible(self.say("from", workflow=self.card.question.workflow, requester=self.card.question.requester))

    @property
    def deadline(self) -> str:
        return f"{self.say('expires')} {self.say.time(self.card.expires_at)}"

    @property
    def short_fingerprint(self) -> str:
        return self.card.fingerprint[:12]

    @cached_property
    def state(self) -> str:
        """The decision and, after a dot, what came of it."""
        card = self.card
        answered = card.state == "approved" and not card.question.is_approval
        state = self.say("state.answered" if answered else f"state.{card.state}")
        return f"{state} · {self.say(f'result.{card.progress.result}')}" if card.progress else state

    @property
    def votes(self) -> list[str]:
        return [self._vote(vote) for vote in self.card.votes]

    @cached_property
    def status(self) -> list[str]:
        """Where the request stands, a fact a line."""
        card = self.card
        if card.state != "pending":
            problem = card.problem or (card.progress.problem if card.progress else "")
            return [self.state, *self.votes, *([visible(problem)] if problem else []), *self.retrying]
        lines = self.votes
        if card.stage:
            lines.append(self.say("stage", stage=card.stage))
        if card.votes or card.needed > 1:
            lines.append(self.say("needed", count=card.needed))
        return lines

    @property
    def retrying(self) -> list[str]:
        """A line that says until when a write is retried, or none."""
        until = self.card.progress and self.card.progress.retry_until
        return [self.say("retrying.until", time=self.say.time(until))] if until else []

    @cached_property
    def changes(self) -> list[str]:
        """Why people are asked again."""
        return [self._change(change) for change in self.card.question.changes]

    @property
    def actions_heading(self) -> str:
        return self.say("actions" if self.card.state == "pending" else "actions.past")

    def button(self, choice: str) -> str:
        question = self.card.question
        if choice == "respond":
            kinds = [field.shape.kind for field in answer_fields(question)]
            only_a_note = question.is_approval and kinds == ["string"]
            return self.say("respond" if only_a_note else "respond.fields")
        label = question.approve_label if choice == "approve" else question.reject_label
        return visible(label or "").strip() or self.say(choice)

    def heading(self, action: Action) -> str:
        """What an action is and where it goes, with any header that is worth reading."""
        where = self.say("action.to", method=action.method, where=action.where)
        headers = [
            f"{name}: {value}" for name, value in action.headers.items() if name.lower() not in _UNREMARKABLE_HEADERS
        ]
        return visible("\n".join(filter(None, [action.summary, where, *headers])))

    def facts(self, action: Action) -> list[str]:
        """What has become of an action, whom it notifies, what it costs and whether it can be undone."""
        states = self._states(action)
        facts: list[str] = [self.say(f"step.{state}") for state in states]
        if states == ["cancelled"]:
            return facts
        if action.mentions:
            facts.append(self.say("action.mentions", names=", ".join(action.mentions)))
        if action.cost:
            facts.append(self.say("action.cost", cost=action.cost))
        if states in (["failed"], ["undone"]):
            return facts
        if action.repeated:
            facts.append(self.say("action.repeated"))
        if action.conditional:
            facts.append(self.say("action.conditional"))
        facts.append(self.say(f"action.{action.undo}"))
        if action.undo_by:
            facts.append(self.say(f"action.{action.undo}.by", call=action.undo_by))
        return facts

    def describe(self, actions: Sequence[Action]) -> str:
        """These actions in full, a paragraph each."""
        paragraphs = []
        for action in actions:
            lines = [self.heading(action), visible(" · ".join(self.facts(action))), visible(action.text)]
            paragraphs.append("\n".join(filter(None, lines)))
        return "\n\n".join(paragraphs) or self.say("actions.none")

    def in_full(self) -> list[tuple[str, str]]:
        """Everything that an approver may need to read, as pairs of a heading and its text."""
        card = self.card
        parts = [
            (self.say("changes"), "\n".join(self.changes)),
            (self.say("evidence"), f"{self.title}\n{self.evidence}".strip()),
            (self.actions_heading, self.describe(card.actions)),
            (self.say("decline.instead"), self.describe(card.on_decline) if card.on_decline else ""),
        ]
        return [(heading, text) for heading, text in parts if text]

    def as_document(self) -> str:
        """`in_full` as one text, for where there is no bold."""
        return "\n\n".join(f"{self.marked(heading)}\n{body}" for heading, body in self.in_full())

    def marked(self, heading: str) -> str:
        """A heading that a draft cannot forge, as a draft cannot hold its own fingerprint."""
        return f"【{heading} · {self.short_fingerprint}】"

    def announcement(self) -> str:
        """What stands in place of the buttons where chat may not decide."""
        return self.say("announce-only")

    def _vote(self, vote: ShownVote) -> str:
        if vote.automatic:
            key = "vote.automatic"
        elif not vote.approved:
            key = "vote.no"
        else:
            key = "vote.yes" if self.card.question.is_approval else "vote.answered"
        line = self.say(key, by=vote.by)
        note = " ".join(visible(vote.note).splitlines())  # a line of its own could pass for another vote
        return f"{line}: {note}" if note else line

    def _change(self, change: Change) -> str:
        name = change.name.removeprefix("steps.").replace(".output.data.", ".")
        said = self.say(f"change.{change.kind}", name=name, before=change.before, after=change.after)
        return visible(unmistakable(said))

    def _states(self, action: Action) -> list[str]:
        """The states of the operations that carry out an action. A loop's may have several."""
        progress = self.card.progress
        if progress is None:
            return []
        if action.operation_id in progress.steps:
            _, state = progress.steps[action.operation_id]
            return [state]
        # An action in a loop of unknown length, or one that was planned again, is known only by its step.
        tried = self._states_by_step.get(action.step, set())
        if not tried and action.operation_id and progress.result in _FINAL_RESULTS:
            return ["cancelled"]
        return sorted(tried) if self._actions_per_step[action.step] == 1 else []

    @cached_property
    def _states_by_step(self) -> dict[str, set[str]]:
        states = defaultdict(set)
        if self.card.progress:
            for step, state in self.card.progress.steps.values():
                states[step].add(state)
        return states

    @cached_property
    def _actions_per_step(self) -> Counter[str]:
        return Counter(action.step for action in self.card.actions)


def alert_lines(alert: Alert, words: Words) -> list[str]:
    """An alert in words. The first line is its title, and the last says what to do."""
    title = words("alert.title", workflow=clip(alert.workflow, 60), step=clip(alert.step, 60))
    lines = [title, words(f"alert.{alert.kind}"), clip(alert.problem, 250), words("alert.next", link=alert.link)]
    return [visible(line) for line in lines if line]
