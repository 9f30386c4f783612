"""Lays a request out as a WeCom template card, and as one text message for where a card cannot be sent or edited."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from nodgate_bot.platforms.cached import cached_property
from nodgate_bot.platforms.card_parts import drawn_aside, one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.first_values import as_shown, first_values
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom import uploads
from nodgate_bot.platforms.wecom.buttons import GREY, LONGEST_LABEL, PLAIN, PRIMARY, RED, Key, Verb, button
from nodgate_bot.platforms.wecom.choices import CardForm
from nodgate_bot.platforms.wecom.content import Content
from nodgate_bot.platforms.wecom.medium import APP, Medium, Text
from nodgate_engine.cards import Card, Choice
from nodgate_engine.records import NoteDraft

_MOST_ROWS = 6
_LONGEST_TOP_LINE = 20
_LONGEST_SHOWN_NOTE = 240
_SHORTEST_LINE = 24
_MOST_LINES_IN_SUMMARY = 8
_COLOURS = {"pending": 1, "approved": 3, "rejected": 2}
_MAY_STILL_CHANGE = ("unclaimed", "running", "retrying", "paused", "waiting", "unknown", "held")


class WeComCard:
    def __init__(self, text: CardText, medium: Medium = APP, *, in_group: bool = False) -> None:
        self.text = text
        self.form = CardForm(text.card.question, text.say, medium)
        self.content = Content(text, medium)
        self._card = text.card
        self._say = text.say
        self._medium = medium
        self._in_group = in_group

    async def prepared(self) -> Self:
        """Itself, with the slow work behind a card and a summary done, off the event loop if there is much."""

        def work() -> object:
            content = self.content
            return content.quote, content.terms, content.real_values, self.text.excerpt

        await drawn_aside(self._card, work)
        return self

    def borrow_from(self, others: Iterable["WeComCard"]) -> None:
        """Take what has been laid out for another reader of the very same words, if there is one."""
        for other in others:
            if other._medium is self._medium and (text := other.text.for_copy(self._card)):
                self.text = text
                self.content = other.content
                return

    @cached_property
    def withholds_approval(self) -> bool:
        """A file cannot be shown here, so the card offers only the ways to say no."""
        files = self._card.question.files
        return bool(files) and (self._in_group or any(map(uploads.problem_with, files)))

    @cached_property
    def obstacle(self) -> str | None:
        """Why an open request gets no card."""
        if not self._card.tokens:
            return self.text.announcement()
        if self.content.is_too_long:
            return self._say("cut.too-long")
        if self._card.question.is_approval:  # one that cannot be given here can still be rejected here
            return None
        if self.withholds_approval:
            return self._say("wecom.files.not-shown")
        return self._say("form.elsewhere") if self.form.needs_console or self.form.asks_nothing_of_it else None

    def summary(self, advice: str = "") -> Text:
        text = self.text
        if text.is_open:
            excerpt = one_line(text.excerpt[:1000], _LONGEST_SHOWN_NOTE)
            details = [f"“{excerpt}”" if excerpt else "", text.origin, text.editors, self.obstacle or advice]
            details += text.paused
        else:
            details = [text.editors, *self._history, *(f"│ {line}" for line in self.content.real_values)]
        lines = [f"{text.label}: {text.title}", *filter(None, [text.amount.line, *details])][:_MOST_LINES_IN_SUMMARY]
        link = self._medium.link(self._say("open"), self._card.link) if self._card.link else ""
        # Each line has its own share, so that a long draft cannot crowd out what to do next.
        share = (APP.text_bytes - utf8_length(link)) // len(lines) - 1
        clipped = [clip(self._medium.inert(one_line(line)), share, utf8_length) for line in lines]
        return Text("\n".join(filter(None, [*clipped, link])))

    def template(self, notice: str = "", answer: Mapping[str, Any] | None = None, above: str = "") -> dict[str, Any]:
        """The card itself. A notice takes the origin's line, and `answer` keeps the drop-down as someone left it.

        `above` is the text of a message that goes just before it.
        """
        text = self.text
        template = self._head(text.label, notice or text.origin, _COLOURS.get(self._card.state, 0))
        if self.content.quote:
            template["quote_area"] = {"type": 0, **self.content.quote}
        if self._prose:
            template["sub_title_text"] = self._prose
        template["horizontal_content_list"] = self._rows()
        if self._card.link:
            template["card_action"] = {"type": 1, "url": self._card.link}
        if text.is_open and self._card.tokens:
            buttons = self._open_buttons(self._tokens_under(above, self._prose))
            return template | {"button_list": buttons} | self._drop_down(answer or {})
        return template | self._closed_buttons()

    def note_template(
        self, draft: NoteDraft, notice: str = "", answer: Mapping[str, Any] | None = None, above: str = ""
    ) -> dict[str, Any]:
        """Shows someone the note that they have typed, with the buttons that send it."""
        say = self._say
        token = self._card.tokens["respond"]
        kind = "note" if draft.field else "changes"
        template = self._head(say("wecom.note.undecided"), notice or self.text.origin, _COLOURS["pending"])
        shown = one_line(draft.text, _LONGEST_SHOWN_NOTE)
        template["quote_area"] = {"type": 0, "title": say(f"wecom.{kind}.yours"), "quote_text": shown}
        template["sub_title_text"] = say(f"wecom.{kind}.confirm")
        if draft.field:
            with_values = "\n".join([*self.text.votes[:1], template["sub_title_text"]])
            if first_values(self._card, say) and len(with_values) <= self._medium.prose:
                template["sub_title_text"] = with_values
            buttons = self._vote_buttons("send", self._tokens_under(above, template["sub_title_text"]), draft.id)
            if self._card.question.revisable:
                buttons.append(button(say("wecom.changes.send"), PLAIN, Key("back", draft.id, token)))
            template |= self._drop_down(draft.answer if answer is None else answer)
        else:
            buttons = [button(say("wecom.changes.send"), PRIMARY, Key("send", draft.id, token))]
        template["button_list"] = [*buttons, button(say("wecom.note.cancel"), GREY, Key("drop", draft.id))]
        return template

    def dropped_note_template(self, draft_id: str) -> dict[str, Any]:
        """Nothing redraws it, so it says nothing of how the request stands."""
        template = self._head(self._say("wecom.note.dropped.short"), self._say("wecom.note.dropped.means"), 0)
        return template | {"button_list": [button(self._say("wecom.note.cancelled"), GREY, Key("drop", draft_id))]}

    def _tokens_under(self, *shown: str) -> Mapping[Choice, str]:
        return as_shown(self._card, self._say, "\n".join(shown)).tokens

    def _drop_down(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """After a vote it starts at that vote's value, as its default could only dispute that."""
        votes = self._card.votes
        return self.form.drawn({**(votes[0].terms if votes else {}), **answer})

    def _head(self, label: str, second_line: str, colour: int) -> dict[str, Any]:
        decision = label if len(label) <= _LONGEST_TOP_LINE else label.partition(" · ")[0]
        title = {"title": clip(self.text.title, self._medium.title), "desc": clip(second_line, self._medium.subtitle)}
        source = {"desc": clip(decision, _LONGEST_TOP_LINE), "desc_color": colour}
        return {"card_type": "button_interaction", "source": source, "main_title": title}

    @cached_property
    def _history(self) -> list[str]:
        """Who has answered, and what else is known of where it stands."""
        return [line for line in self.text.status if line != self.text.state]

    @cached_property
    def _prose(self) -> str:
        """On an open card the terms come first, and on a closed one who decided."""
        room = self._medium.prose
        terms = self.content.terms
        if self.text.is_open:
            lines = [*terms, *self._history] if self._history_fits else terms
            with_hints = "\n".join([*lines, *self.text.notes])
            return with_hints if len(with_hints) <= room else _fitted(lines, room)
        editors = self.text.editors
        people = [*filter(None, [editors]), *self._history]
        rest = [line for line in terms if line != editors]
        everything = "\n".join([*rest, *people])
        return everything if len(everything) <= room else _fitted(people or rest, room)

    @cached_property
    def _history_fits(self) -> bool:
        return len("\n".join([*self.content.terms, *self._history])) <= self._medium.prose

    def _rows(self) -> list[dict[str, Any]]:
        say = self._say
        is_open = self.text.is_open
        link = [{"keyname": say("wecom.row.link"), "value": say("open"), "type": 1, "url": self._card.link}]
        link = link if self._card.link else []
        amount = [(say("row.amount"), self.text.amount.value)] if self.text.amount.value else []
        if not is_open:
            return [*link, *self._plain_rows([*amount, *self._outcome_rows()])]
        rows = [*self._reading_rows(), (say("row.expires"), say.time(self._card.expires_at))]
        kept_for_votes = 0 if self._history_fits else 1
        room = _MOST_ROWS - len(link) - len(amount) - len(rows) - kept_for_votes
        rows = [*amount, *self._budget_rows()[: max(0, room)], *rows]
        if not self._history_fits:
            votes = self.text.votes
            status = " · ".join(line for line in self._history if line not in votes)
            room = _MOST_ROWS - len(link) - len(rows)
            recent = [*((say("row.vote"), vote) for vote in votes), *([(say("status"), status)] if status else [])]
            rows += recent[-room:] if room > 0 else []
        leads_to_console = self.withholds_approval or self.form.needs_console or not self._card.tokens
        return [*link, *self._plain_rows(rows)] if leads_to_console else [*self._plain_rows(rows), *link]

    def _budget_rows(self) -> list[tuple[str, str]]:
        """What helps to judge the amount, with what matters most first."""
        say = self._say
        shown = self.text.amount.shown
        rows: list[tuple[str, str]] = []
        if self._is_over_limit:
            rows.append((say("row.limit"), say("row.limit.yours")))
        if budget := shown.budget:
            left = budget.left or say("budget.count", left=budget.count_left, count=budget.count)
            rows.append((say("row.budget"), say("row.budget.value", left=left) if budget.left else left))
        if shown.past_auto_budget:
            rows.append((say("row.why"), say("row.why.past-auto")))
        if shown.above_limits and not self._is_over_limit:
            rows.append((say("row.limit"), say("row.limit.others", names=self.text.amount.limited)))
        return rows

    @property
    def _is_over_limit(self) -> bool:
        """A group's card keeps Approve, whoever tapped it last."""
        return self._card.is_over_limit and "approve" not in self._card.tokens

    def _outcome_rows(self) -> list[tuple[str, str]]:
        """For an outcome that neither the top line nor the grey button has room for."""
        state = self.text.state
        outcome = state.partition(" · ")[2]
        is_on_the_button = is_final(self._card) and (self._medium.greys_buttons or len(outcome) <= LONGEST_LABEL)
        if not outcome or len(state) <= _LONGEST_TOP_LINE or is_on_the_button:
            return []
        parts = [outcome] if len(outcome) <= self._medium.row else outcome.split(", ", 1)
        return [(self._say("status"), part) for part in parts]

    def _reading_rows(self) -> list[tuple[str, str]]:
        """Where the rest is to be read, and why the card cannot approve if it cannot."""
        say = self._say
        rows: list[tuple[str, str]] = []
        if not self.content.is_short:
            rows.append((say("full-text"), say("wecom.above")))
        if self.withholds_approval:
            can_fetch = not any(map(uploads.problem_with, self._card.question.files))
            rows.append((say("wecom.row.files"), say("wecom.files.console")))
            if can_fetch:
                rows.append((say("wecom.row.or"), say("wecom.files.fetch")))
        elif self._card.question.files and not self._medium.uploads:
            rows.append((say("wecom.row.files"), say("wecom.files.in-app")))
        if self.form.needs_console and not self.withholds_approval:
            rows.append((say("wecom.row.form"), say("wecom.form.console")))
        return rows

    def _plain_rows(self, rows: Sequence[tuple[str, str]]) -> list[dict[str, Any]]:
        return [{"keyname": name, "value": clip(value, self._medium.row)} for name, value in rows]

    def _open_buttons(self, tokens: Mapping[Choice, str]) -> list[dict[str, Any]]:
        say = self._say
        token = self._card.tokens["respond"]
        buttons = self._vote_buttons("vote", tokens)
        if self._card.question.revisable:
            buttons.append(button(say("wecom.changes.button"), PLAIN, Key("changes", token=token)))
        if self.form.note:
            buttons.append(button(say("wecom.note.button"), PLAIN, Key("note", token=token)))
        return [*buttons, self._details_button()]

    def _vote_buttons(self, verb: Verb, tokens: Mapping[Choice, str], draft_id: str = "") -> list[dict[str, Any]]:
        if not self._card.question.is_approval:
            return [button(self._say("submit"), PRIMARY, Key(verb, draft_id, tokens["respond"]))]
        reject = button(self.text.button("reject"), RED, Key(verb, draft_id, tokens["reject"]))
        if self.withholds_approval or self._is_over_limit:
            return [reject]
        return [button(self.text.button("approve"), PRIMARY, Key(verb, draft_id, tokens["approve"])), reject]

    def _closed_buttons(self) -> dict[str, Any]:
        """A card must have a button. None here decides, as the second of a double tap may land on it."""
        refresh = button(self._closed_label, GREY, Key("refresh"))
        if self.text.is_open:
            return {"button_list": [refresh]}
        if self._medium.greys_buttons and is_final(self._card):
            return {"button_list": [refresh], "replace_text": self.text.state}
        return {"button_list": [refresh, self._details_button()]}

    @cached_property
    def _closed_label(self) -> str:
        if not is_final(self._card):
            return self._say("wecom.refresh")
        decision, _, outcome = self.text.state.partition(" · ")
        fitting = (each for each in (outcome.capitalize(), decision) if 0 < len(each) <= LONGEST_LABEL)
        return next(fitting, self._say("wecom.closed"))

    def _details_button(self) -> dict[str, Any]:
        return button(self.text.button("details"), GREY, Key("details"))


def is_final(card: Card) -> bool:
    """Nothing more will be heard of it."""
    if card.state == "approved":
        return card.progress is not None and card.progress.result not in _MAY_STILL_CHANGE
    return card.state != "pending"


def lasting(card: Card) -> Card:
    """A closed card in words that stay true, as the reply to a tap may land after the card's last edit."""
    if card.state == "pending":  # past its time, though the timer has not fired yet
        return card.model_copy(update={"state": "expired", "tokens": {}})
    return card if card.settled else card.model_copy(update={"progress": None})


def _fitted(lines: Sequence[str], room: int) -> str:
    """The lines, with the longest cut first. If that is not enough, the last are left out."""
    kept = list(lines[: room // _SHORTEST_LINE])
    longest = min(max(map(len, kept), default=0), room)
    while sum(min(len(line), longest) + 1 for line in kept) - 1 > room:
        longest -= 1
    return "\n".join(clip(line, longest) for line in kept)
