"""Lays a card out as a WeCom template card, with the full text beside it when it does not fit."""

from functools import cached_property
from typing import Any

from nodgate_bot.chat.card_text import CardText, visible
from nodgate_bot.chat.splitting import clip, split
from nodgate_bot.wecom.text import inert
from nodgate_engine.cards import Choice
from nodgate_engine.values import dump_json

TEXT_BYTES = 2048
# A member is sent at most 30 messages a minute, and nobody reads more than this on a phone.
_MOST_PARTS = 25
_MOST_OPTIONS = 9
_NO_CHOICE = "none"
_QUESTION_KEY = "choice"
_STYLES: dict[Choice, int] = {"approve": 1, "reject": 3, "respond": 1}
_COLOURS = {"pending": 1, "approved": 3, "rejected": 2}


class WeComCard:
    def __init__(self, text: CardText) -> None:
        self._text, self._card, self._say = text, text.card, text.say
        self._prose = "\n".join([*text.changes, text.evidence]).strip()
        self._action = text.describe(self._card.actions)

    @cached_property
    def cut(self) -> bool:
        too_long = len(self._text.title) > 36 or len(self._prose) > 160 or len(self._action) > 160
        return too_long or self._action.count("\n") > 3 or bool(self._card.on_decline)

    @cached_property
    def full_text(self) -> list[str]:
        """The messages to send before the card."""
        if not self.cut:
            return []
        whole = "\n\n".join(f"【{heading}】\n{body}" for heading, body in self._text.in_full())
        return [part for part in split(inert(whole), TEXT_BYTES) if part.strip()]

    @cached_property
    def obstacle(self) -> str | None:
        """Why an open request cannot be decided on this card."""
        question = self._card.question
        if not self._card.tokens:
            return self._text.announcement()
        if len(self.full_text) > _MOST_PARTS:
            return self._say("cut.too-long")
        if not question.is_approval and (
            self._needed - {self._picked_field} or (question.fields and not self._picked_field)
        ):
            return self._say("form.elsewhere")
        return None

    def summary(self) -> str:
        """The card as one text message, for where a card cannot be sent or edited."""
        text, is_open = self._text, self._card.state == "pending"
        lines = [clip(self._prose, 300), text.origin, self.obstacle] if is_open else text.status[1:]
        return clip(inert("\n".join(filter(None, [f"{text.label}: {text.title}", *lines]))), 600)

    def template(self, notice: str = "") -> dict[str, Any]:
        text, card, say = self._text, self._card, self._say
        is_open = card.state == "pending"
        rows = [(say("status"), line) for line in (text.status if is_open else text.status[1:])[-3:]]
        rows += [(say("row.expires"), say.time(card.expires_at))] if is_open else []
        rows += [
            (say("row.fingerprint"), text.short_fingerprint),
            *([(say("full-text"), say("cut.above"))] if self.cut else []),
        ]
        drawn: dict[str, Any] = {
            "card_type": "button_interaction",
            "source": {"desc": clip(text.label, 20), "desc_color": _COLOURS.get(card.state, 0)},
            "main_title": {"title": clip(text.title, 36), "desc": clip(text.origin, 44)},
            "quote_area": {"type": 0, "title": text.actions_heading, "quote_text": clip(self._action, 160)},
            "horizontal_content_list": [{"keyname": name, "value": clip(value, 30)} for name, value in rows],
        }
        if prose := "\n".join(filter(None, [notice, self._prose])):
            drawn["sub_title_text"] = clip(prose, 160)
        if is_open and card.tokens:
            return drawn | self._controls()
        label = say("ruling.switched-off") if is_open else text.state
        return drawn | {"button_list": [{"text": clip(label, 10), "key": "closed"}], "replace_text": label}

    def answer(self, option_id: str | None) -> dict[str, Any]:
        """What the drop-down's selection means."""
        options = {str(index): value for index, value in enumerate(self._options(self._picked_field))}
        return {self._picked_field: options[option_id]} if self._picked_field and option_id in options else {}

    def _controls(self) -> dict[str, Any]:
        card, name = self._card, self._picked_field
        choices: tuple[Choice, ...] = ("approve", "reject") if card.question.is_approval else ("respond",)
        labels = {
            choice: self._say("submit") if choice == "respond" else self._text.button(choice) for choice in choices
        }
        controls: dict[str, Any] = {
            "button_list": [
                {"text": clip(label, 10), "style": _STYLES[choice], "key": card.tokens[choice]}
                for choice, label in labels.items()
            ]
        }
        if name:
            # The first option is selected unless the person acts, so it must not be an answer.
            options = [{"id": _NO_CHOICE, "text": self._say("no-choice")}]
            options += [
                {"id": str(index), "text": clip(self._label(value), 16)}
                for index, value in enumerate(self._options(name))
            ]
            title = clip(str(card.question.fields[name].get("title") or name), 13)
            controls["button_selection"] = {"question_key": _QUESTION_KEY, "title": title, "option_list": options}
        return controls

    @cached_property
    def _needed(self) -> set[str]:
        fields = self._card.question.fields
        has_default = {name for name, field in fields.items() if isinstance(field, dict) and "default" in field}
        return set(self._card.question.form.get("required", ())) - has_default - {"approved"}

    @cached_property
    def _picked_field(self) -> str | None:
        """A card has room for one drop-down, and for nothing typed."""
        pickable = [name for name in self._card.question.fields if 0 < len(self._options(name)) <= _MOST_OPTIONS]
        return min(pickable, key=lambda name: name not in self._needed, default=None)

    def _options(self, name: str | None) -> list[Any]:
        field = self._card.question.fields.get(name or "")
        if not isinstance(field, dict):
            return []
        return list(field.get("enum", [True, False] if field.get("type") == "boolean" else []))

    def _label(self, value: Any) -> str:
        if isinstance(value, bool):
            return self._say("yes" if value else "no")
        return visible(value if isinstance(value, str) and value else dump_json(value))
