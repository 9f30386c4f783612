"""A card in words, for every surface. Each decides how to lay it out.

    (this file)       `CardText`: the decision, who asks, and where the request stands
    action_text.py    each action in plain words, and its technical details
    amount_text.py    the amount, the budget and the limits
    arguments.py      arguments as labelled fields
    card_content.py   the gate's message and the texts that are sent, each once
    change_text.py    what changed since the last version
    card_parts.py     the two ends of a long command or plan

Every string is plain text, with hidden characters spelt out. A `Passage` is the requester's Markdown.
"""

from collections import Counter, defaultdict
from copy import copy
from typing import NamedTuple

from nodgate_bot import failure_text, markdown
from nodgate_bot.markdown import Document
from nodgate_bot.platforms import change_text, titles
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.amount_text import AmountText
from nodgate_bot.platforms.arguments import SEE_ABOVE, SEE_BELOW, Argument
from nodgate_bot.platforms.cached import cached_property
from nodgate_bot.platforms.card_content import SHORTEST_REPEAT, SPELT_OUT, Content, Sent, draft_in
from nodgate_bot.platforms.card_parts import file_size, one_line
from nodgate_bot.platforms.change_text import Revision
from nodgate_bot.platforms.forms import asks_only_for_a_note
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.platforms.vote_text import said_with
from nodgate_bot.words import Words
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.cards import Action, Alert, Card, ChangesRequested, ShownVote
from nodgate_engine.people import Owner

_FINAL_RESULTS = ("succeeded", "nothing-sent", "failed", "compensated", "stopped", "cancelled")
_WITHHOLDING = ("rejected", "expired", "cancelled")


class Passage(NamedTuple):
    """Someone else's words. Draw them in a frame, under a heading in a style that Markdown cannot make."""

    heading: str
    document: Document
    is_sent: bool
    """An action sends it. Otherwise it is what the requester says."""


class CardText:
    def __init__(self, card: Card, words: Words, *, is_redrawn: bool = True) -> None:
        """`is_redrawn`: it is drawn again when a pause ends."""
        self.card = card
        self._is_redrawn = is_redrawn
        run_by_caller = any(action.method == BY_CALLER for action in card.actions)
        self.say = words.for_calls() if run_by_caller else words

    def for_copy(self, card: Card) -> "CardText | None":
        """The text of another reader's card, with all that is worked out already. None unless it reads the same."""
        if card.model_copy(update={"tokens": self.card.tokens, "edit": self.card.edit}) != self.card:
            return None
        text = copy(self)
        text.card = card
        return text

    # The decision, and who asks for it

    @cached_property
    def title(self) -> str:
        name = next((action.where for action in self.card.actions if action.method == BY_CALLER), None)
        return titles.of_action(self.card.question.title, name, self.say)

    @property
    def is_revised(self) -> bool:
        """It has other values than the version before it."""
        return any(change.kind == "value" for change in self.card.question.changes)

    @property
    def is_open(self) -> bool:
        """It can still be approved or answered."""
        return self.card.state == "pending" and not self.card.changes_requested

    @cached_property
    def label(self) -> str:
        """Why this card has come, or what has become of it."""
        card = self.card
        if not self.is_open:
            return self.state
        if card.purpose != "ask":
            return self.say(f"purpose.{card.purpose}")
        if self.is_revised:
            return self.say("purpose.revised")
        return self.say("purpose.ask" if card.question.is_approval else "purpose.form")

    @property
    def origin(self) -> str:
        """Who asked, and for whom."""
        if others := [name for name in self.card.asked_for if name != self.card.asked_by]:
            return self.say("asked-by.for", requester=self._requester, names=one_line(", ".join(others)))
        return self.say("asked-by", requester=self._requester)

    @property
    def editors(self) -> str:
        """Who has changed the request since. Empty if nobody has."""
        return self.say("edited-by", names=self._editors) if self._editors else ""

    @cached_property
    def amount(self) -> AmountText:
        return AmountText(self.card, self.say, is_open=self.is_open)

    @property
    def deadline(self) -> str:
        return f"{self.say('expires')} {self.say.time(self.card.expires_at)}"

    def button(self, choice: str) -> str:
        question = self.card.question
        if choice == "respond":
            return self.say("respond" if asks_only_for_a_note(question) else "respond.fields")
        if choice in ("changes", "details"):
            return self.say(f"button.{choice}")
        label = {"approve": question.approve_label, "reject": question.reject_label}.get(choice)
        return visible(label or "").strip() or self.say(choice)

    def announcement(self) -> str:
        """What stands in place of the buttons where chat may not decide."""
        if self.card.is_over_limit and not self.card.question.is_approval:
            return self.amount.over_limit
        return self.say("announce-only")

    # Where it stands

    @cached_property
    def state(self) -> str:
        """The decision and, after a dot, what came of it."""
        card = self.card
        if card.state == "pending" and card.changes_requested:
            return self.say("state.changes-requested")
        if card.revised:
            return self.say("state.revised")
        answered = card.state == "approved" and not card.question.is_approval
        state = self.say("state.answered" if answered else f"state.{card.state}")
        if card.progress:
            return f"{state} · {self.say(f'result.{card.progress.result}')}"
        is_withheld = card.actions and all(map(self._is_withheld, card.actions))
        return f"{state} · {self.say('result.withheld')}" if is_withheld else state

    @property
    def votes(self) -> list[str]:
        """A line for each vote, and for a request for changes."""
        asked = self.card.changes_requested
        return [*map(self._vote, self.card.votes), *([self._note("vote.changes", asked)] if asked else [])]

    def said_with(self, vote: ShownVote) -> str:
        return said_with(vote, self.card.question, self.say)

    @cached_property
    def status(self) -> list[str]:
        """Where the request stands, a fact a line. Unless it is open, the first is its `state`."""
        card = self.card
        if not self.is_open:
            problem = card.problem or (card.progress.problem if card.progress else "")
            answered_by = card.progress.answered_by if card.progress and not card.problem else ""
            return [
                self.state,
                *self.votes,
                *([one_line(failure_text.in_chat(problem, answered_by, self.say))] if problem else []),
                *self.retrying,
                *self.paused,
            ]
        lines = self.votes
        if card.stage:
            lines.append(self.say("stage", stage=card.stage))
        if card.votes or card.needed > 1:
            lines.append(self.say("needed", count=card.needed))
        return [*lines, *self.paused]

    @property
    def paused(self) -> list[str]:
        """A line that says that a pause holds it up, or none."""
        if not self.card.paused or self.card.changes_requested:
            return []
        if not self.is_open:
            return [self.say("paused.goes-on")]
        return [self.say("paused.if-approved" if self._is_redrawn else "paused.when-sent")]

    @property
    def retrying(self) -> list[str]:
        """A line that says until when a write is retried, or none."""
        until = self.card.progress and self.card.progress.retry_until
        return [self.say("retrying.until", time=self.say.time(until))] if until else []

    # What changed

    @property
    def changes_heading(self) -> str:
        return self.say("changes.values" if self.is_revised else "changes")

    @cached_property
    def changes(self) -> list[str]:
        """Why people are asked again: the note that this version answers, and each change that fits a line."""
        question = self.card.question
        answered = [self._note("change.asked", question.in_answer_to)] if question.in_answer_to else []
        short = [change for change in question.changes if not change_text.is_revision(change, self.card)]
        return answered + [change_text.line(change, self.card, self.say) for change in short]

    @cached_property
    def revisions(self) -> list[Revision]:
        """The other changes, word by word."""
        long = [change for change in self.card.question.changes if change_text.is_revision(change, self.card)]
        return [change_text.revision(change, self.card, self.say) for change in long]

    # What it does

    @property
    def actions_heading(self) -> str:
        if not self.is_open:
            return self.say("actions.past")
        return self.say("actions" if self.card.question.is_approval else "actions.answered")

    @property
    def actions(self) -> list[ActionText]:
        return self._all_actions[: len(self.card.actions)]

    @property
    def on_decline(self) -> list[ActionText]:
        return self._all_actions[len(self.card.actions) :]

    @property
    def points_back(self) -> bool:
        """An argument names an earlier action by its number, so the actions need numbers. A no's follow the others."""
        values = (each.value for action in self._all_actions for each in action.arguments if not each.is_block)
        return any(value.startswith(SEE_ABOVE) for value in values)

    @property
    def files(self) -> list[str]:
        return [f"{one_line(file.name)} ({file_size(file.size)})" for file in self.card.question.files]

    @property
    def notes(self) -> list[str]:
        has_slots = any(action.slots for action in (*self.card.actions, *self.card.on_decline))
        if has_slots and self.is_open:
            return [self.say("slots")]
        is_never_sent = any(action.slots and self._is_withheld(action) for action in self.card.actions)
        return [self.say("slots.never")] if is_never_sent else []

    # What there is to read

    @cached_property
    def passages(self) -> list[Passage]:
        """The gate's message and each text that is sent, each once."""
        content = self._content
        sent = [Passage(self._text_name(at), text, is_sent=True) for at, text in enumerate(content.texts)]
        if len(sent) == 1 and markdown.plain(sent[0].document).strip() == self.title:
            sent = [Passage(self.say("passage.title"), Document(), is_sent=True)]
        says = self.say("passage.edited" if self._editors else "passage.says", by=self._requester, names=self._editors)
        before = [Passage(says, content.before, is_sent=False)] if content.before else []
        after = [Passage(says, content.after, is_sent=False)] if content.after else []
        return [*before, *sent, *after]

    @cached_property
    def excerpt(self) -> str:
        """The passages as plain text."""
        return "\n\n".join(markdown.plain(passage.document) for passage in self.passages if passage.document)

    @cached_property
    def evidence(self) -> str:
        """The gate's message alone, as plain text."""
        return markdown.plain(markdown.of_question(self.card.question))

    # For an engineer

    @property
    def short_fingerprint(self) -> str:
        return self.card.fingerprint[:12]

    @property
    def details(self) -> list[Argument]:
        """Those of the request itself. Each action has its own."""
        card = self.card
        facts = {
            "details.workflow": card.question.workflow,
            "details.request": card.request_id,
            "details.run": card.run_id,
            "fingerprint": card.fingerprint,
        }
        digests = [
            Argument(self.say("details.file", name=one_line(file.name)), file.sha256) for file in card.question.files
        ]
        return [*(Argument.of_text(self.say(key), value) for key, value in facts.items()), *digests]

    # For where there are no styles

    def marked(self, heading: str) -> str:
        """A heading that a draft cannot forge, as a draft cannot hold its own fingerprint."""
        return f"【{heading} · {self.short_fingerprint}】"

    def as_document(self) -> str:
        """All but the details, as one plain text."""
        changes = [*self.changes, *(f"{each.name}: {line}" for each in self.revisions for line in each.lines)]
        parts = [
            (self.changes_heading, "\n".join(changes)),
            (self.actions_heading, "\n\n".join("\n".join(action.lines) for action in self.actions)),
            (self.say("decline.instead"), "\n\n".join("\n".join(action.lines) for action in self.on_decline)),
            (self.say("files"), "\n".join(self.files)),
            *((passage.heading, markdown.plain(passage.document) or self.title) for passage in self.passages),
        ]
        head = "\n".join(filter(None, [self.title, self.amount.line]))
        return "\n\n".join([head, *(f"{self.marked(heading)}\n{body}" for heading, body in parts if body)])

    @property
    def _requester(self) -> str:
        owner = Owner.parse(self.card.question.requester)
        return (
            self.say("requester.schedule") if owner.kind == "schedule" else one_line(self.card.asked_by or owner.name)
        )

    @property
    def _editors(self) -> str:
        return one_line(", ".join(self.card.question.edited_by))

    def _vote(self, vote: ShownVote) -> str:
        if vote.automatic:
            return self._note("vote.automatic", vote)
        if not vote.approved:
            return self._note("vote.no", vote)
        return self._note("vote.yes" if self.card.question.is_approval else "vote.answered", vote)

    def _note(self, key: str, answer: ShownVote | ChangesRequested) -> str:
        """Who said it, for whom, and with what note."""
        by = self.say("vote.for", by=answer.by, grantor=answer.on_behalf_of) if answer.on_behalf_of else answer.by
        line = one_line(self.say(key, by=by))
        note = self.said_with(answer) if isinstance(answer, ShownVote) else answer.note
        return self.say("vote.note", vote=line, note=one_line(note)) if note.strip() else line

    @cached_property
    def _actions_alone(self) -> list[ActionText]:
        approved = [ActionText(action, self.say, self._states(action)) for action in self.card.actions]
        return approved + [ActionText(action, self.say) for action in self.card.on_decline]

    @cached_property
    def _content(self) -> Content:
        actions = self._actions_alone
        sent = [action.message or self._take_draft(action) for action in actions]
        values = [argument.value for action in actions for argument in action.arguments]
        return Content(self.card.question, sent, values)

    def _take_draft(self, action: ActionText) -> Sent | None:
        """A draft among its arguments is read formatted, among the passages. Its exact text is in the details."""
        for at, argument in enumerate(action.arguments):
            if draft := draft_in(argument, self.card.question):
                action.arguments[at] = Argument(argument.label, f"{SEE_BELOW} {self.say('action.as-markdown')}")
                return draft
        return None

    @cached_property
    def _all_actions(self) -> list[ActionText]:
        """Each says which texts it sends, and points to a long value that an earlier one has shown."""
        actions = self._actions_alone
        content = self._content
        if len(content.texts) > 1:
            for action, positions in zip(actions, content.texts_of, strict=True):
                if positions:
                    action.texts = self.say("action.texts", names=" + ".join(map(self._text_name, positions)))
        first_with: dict[Argument, int] = {}
        for number, action in enumerate(actions, 1):
            action.arguments = [self._once(each, number, first_with) for each in action.arguments]
        return actions

    def _once(self, argument: Argument, number: int, first_with: dict[Argument, int]) -> Argument:
        if len(argument.value) < SHORTEST_REPEAT or SPELT_OUT in argument.value:
            return argument
        first = first_with.setdefault(argument, number)
        if first == number:
            return argument
        return Argument(argument.label, f"{SEE_ABOVE} {self.say('action.same', number=first)}")

    def _text_name(self, position: int) -> str:
        if len(self._content.texts) > 1:
            return self.say("passage.numbered", number=position + 1)
        return self.say("passage.sent")

    def _is_withheld(self, action: Action) -> bool:
        """Known not to have been sent. A no may send the same step, and a backup may be older than a send."""
        is_declined = self.card.state in _WITHHOLDING
        return is_declined and action.step not in self._steps_of_a_no and not self._follows_a_restore

    @cached_property
    def _steps_of_a_no(self) -> set[str]:
        return {action.step for action in self.card.on_decline}

    @cached_property
    def _follows_a_restore(self) -> bool:
        return any(change.kind == "restore" for change in self.card.question.changes)

    def _states(self, action: Action) -> list[str]:
        """The states of the operations that carry out an action. A loop's may have several."""
        progress = self.card.progress
        if progress is None:
            return ["cancelled"] if self._is_withheld(action) else []
        if action.operation_id in progress.steps:
            _, state = progress.steps[action.operation_id]
            return ["sending" if state == "partial" and progress.result == "running" else state]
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
    about = one_line(titles.of_run(alert.title, alert.workflow, words), 80)
    lines = [
        title,
        about and words("alert.about", title=about),
        alert.write and words("alert.write", write=one_line(alert.write, 120)),
        alert.amount and words("alert.amount", amount=alert.amount),
        words(f"alert.{alert.kind}"),
        clip(failure_text.in_chat(alert.problem, alert.answered_by, words), 250),
        words("alert.next", link=alert.link),
    ]
    return [visible(line) for line in lines if line]
