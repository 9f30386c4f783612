"""A card in words. Everything here is plain text; each platform decides how to lay it out."""

from collections.abc import Sequence
from functools import cached_property

from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.cards import Action, Alert, Card, Change
from nodgate_engine.slots import unmistakable

_ENDED = ("succeeded", "nothing-sent", "failed", "compensated", "stopped", "cancelled")
_UNREMARKABLE_HEADERS = ("content-type", "accept")


class CardText:
    def __init__(self, card: Card, words: Words) -> None:
        self.card = card
        self.say = words.for_calls() if any(action.method == BY_CALLER for action in card.actions) else words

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
        return self.say(
            "purpose.form" if card.purpose == "ask" and not card.question.is_approval else f"purpose.{card.purpose}"
        )

    @property
    def origin(self) -> str:
        return visible(self.say("from", workflow=self.card.question.workflow, requester=self.card.question.requester))

    @property
    def short_fingerprint(self) -> str:
        return self.card.fingerprint[:12]

    @cached_property
    def state(self) -> str:
        card = self.card
        answered = card.state == "approved" and not card.question.is_approval
        state = self.say("state.answered" if answered else f"state.{card.state}")
        return f"{state} · {self.say(f'result.{card.progress.result}')}" if card.progress else state

    @property
    def votes(self) -> list[str]:
        lines = []
        for vote in self.card.votes:
            kind = "no" if not vote.approved else "yes" if self.card.question.is_approval else "answered"
            line = self.say("vote.automatic" if vote.automatic else f"vote.{kind}", by=vote.by)
            note = " ".join(visible(vote.note).splitlines())  # a line of its own could pass for another vote
            lines.append(f"{line}: {note}" if note else line)
        return lines

    @cached_property
    def status(self) -> list[str]:
        """Where the request stands, a fact a line."""
        card = self.card
        if card.state != "pending":
            problem = card.problem or (card.progress.problem if card.progress else "")
            return [self.state, *self.votes, *([visible(problem)] if problem else []), *self.retrying]
        stage = [self.say("stage", stage=card.stage)] if card.stage else []
        needed = [self.say("needed", count=card.needed)] if card.votes or card.needed > 1 else []
        return [*self.votes, *stage, *needed]

    @property
    def retrying(self) -> list[str]:
        until = self.card.progress and self.card.progress.retry_until
        return [self.say("retrying.until", time=self.say.time(until))] if until else []

    @cached_property
    def changes(self) -> list[str]:
        return [self._change(change) for change in self.card.question.changes]

    @property
    def actions_heading(self) -> str:
        return self.say("actions" if self.card.state == "pending" else "actions.past")

    def button(self, choice: str) -> str:
        question = self.card.question
        if choice == "respond":
            only_a_note = question.is_approval and len(question.fields) == 1 and _is_free_text(question.fields)
            return self.say("respond" if only_a_note else "respond.fields")
        label = question.approve_label if choice == "approve" else question.reject_label
        return visible(label or "").strip() or self.say(choice)

    def heading(self, action: Action) -> str:
        where = self.say("action.to", method=action.method, where=action.where)
        headers = [
            f"{name}: {value}" for name, value in action.headers.items() if name.lower() not in _UNREMARKABLE_HEADERS
        ]
        return visible("\n".join(filter(None, [action.summary, where, *headers])))

    def facts(self, action: Action) -> list[str]:
        states = self._states(action)
        if states == ["cancelled"]:
            return [self.say("step.cancelled")]
        outlook = [
            *([self.say("action.repeated")] if action.repeated else []),
            *([self.say("action.conditional")] if action.conditional else []),
            self.say(f"action.{action.undo}"),
            *([self.say(f"action.{action.undo}.by", call=action.undo_by)] if action.undo_by else []),
        ]
        return [
            *(self.say(f"step.{state}") for state in states),
            *([self.say("action.mentions", names=", ".join(action.mentions))] if action.mentions else []),
            *([self.say("action.cost", cost=action.cost)] if action.cost else []),
            *([] if states in (["failed"], ["undone"]) else outlook),
        ]

    def _states(self, action: Action) -> list[str]:
        progress = self.card.progress
        if progress is None:
            return []
        if own := progress.steps.get(action.operation_id):
            return [own[1]]
        # An action in a loop of unknown length, or one that was planned again, is known only by its step.
        tried = sorted({state for step, state in progress.steps.values() if step == action.step})
        if not tried and action.operation_id and progress.result in _ENDED:
            return ["cancelled"]
        return tried if sum(each.step == action.step for each in self.card.actions) == 1 else []

    def describe(self, actions: Sequence[Action]) -> str:
        described = (
            [self.heading(each), visible(" · ".join(self.facts(each))), visible(each.text)] for each in actions
        )
        return "\n\n".join("\n".join(filter(None, lines)) for lines in described) or self.say("actions.none")

    def in_full(self) -> list[tuple[str, str]]:
        """Everything that an approver may need to read, under headings."""
        card = self.card
        parts = [
            (self.say("changes"), "\n".join(self.changes)),
            (self.say("evidence"), f"{self.title}\n{self.evidence}".strip()),
            (self.actions_heading, self.describe(card.actions)),
            (self.say("decline.instead"), self.describe(card.on_decline) if card.on_decline else ""),
        ]
        return [(heading, text) for heading, text in parts if text]

    def as_document(self) -> str:
        """`in_full` for where there is no bold. A draft cannot hold its own fingerprint, so cannot forge a heading."""
        return "\n\n".join(f"{self.marked(heading)}\n{body}" for heading, body in self.in_full())

    def marked(self, heading: str) -> str:
        return f"【{heading} · {self.short_fingerprint}】"

    def announcement(self) -> str:
        return self.say("announce-only")

    def _change(self, change: Change) -> str:
        name = change.name.removeprefix("steps.").replace(".output.data.", ".")
        said = self.say(f"change.{change.kind}", name=name, before=change.before, after=change.after)
        return visible(unmistakable(said))


def alert_lines(alert: Alert, words: Words) -> list[str]:
    title = words("alert.title", workflow=clip(alert.workflow, 60), step=clip(alert.step, 60))
    lines = [title, words(f"alert.{alert.kind}"), clip(alert.problem, 250), words("alert.next", link=alert.link)]
    return [visible(line) for line in lines if line]


def _is_free_text(fields: dict[str, object]) -> bool:
    return all(
        isinstance(field, dict) and field.get("type") == "string" and "enum" not in field for field in fields.values()
    )
