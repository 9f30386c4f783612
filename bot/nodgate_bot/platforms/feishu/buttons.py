"""A card's buttons, and the token that each stands for.

Feishu may deliver a form's button without its `value`. So the button's name also points to its token, which is kept in
the delivery's memo. The engine checks that token like any other, and it counts only from the message that it is on.

    tokens          those on the card, by their choice
    older_tokens    those before them, which a reader's screen may still show
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, cast, get_args

from nodgate_bot.platforms.feishu import elements
from nodgate_bot.platforms.feishu.markdown import Element
from nodgate_engine.cards import Card, Choice
from nodgate_engine.records import parse

Verb = Literal["approve", "reject", "respond", "changes", "edit"]

_STYLES = {"approve": "primary_filled", "respond": "primary_filled", "reject": "danger"}
_MARK_LENGTH = 12
_AGREES = "_agrees"
_NAME = re.compile(rf"({'|'.join(get_args(Verb))})_(req_[0-9a-f]{{1,64}})_([0-9a-f]{{1,16}})_([0-9a-f]+)({_AGREES})?")


class ButtonName(NamedTuple):
    verb: Verb
    delivery_id: str
    mark: str
    """The end of its token's signature."""
    agrees: bool = False
    """It was drawn below the first approver's values, and not below controls for the reader's own."""

    @classmethod
    def read(cls, name: str) -> "ButtonName | None":
        match = _NAME.fullmatch(name)
        return cls(cast(Verb, match[1]), f"{match[2]}-{match[3]}", match[4], bool(match[5])) if match else None

    def __str__(self) -> str:
        return f"{self.verb}_{self.delivery_id.replace('-', '_')}_{self.mark}{_AGREES if self.agrees else ''}"

    def token_in(self, memo: Mapping[str, Any]) -> str | None:
        for kept in (memo.get("tokens", {}), memo.get("older_tokens", {})):
            token = kept.get(choice_of(self.verb))
            if token and name_of(self.verb, token, agrees=self.agrees) == self:
                return str(token)
        return None


def choice_of(verb: Verb) -> Choice:
    return verb if verb in ("approve", "reject") else "respond"


def name_of(verb: Verb, token: str, *, agrees: bool) -> ButtonName:
    parsed = parse(token)
    if parsed is None:
        return ButtonName(verb, "", token[-_MARK_LENGTH:], agrees)
    return ButtonName(verb, parsed.delivery_id, parsed.mac[-_MARK_LENGTH:], agrees)


def submit_button(verb: Verb, label: str, token: str, *, agrees: bool) -> Element:
    return elements.button(label, _STYLES.get(verb, "default")) | {
        "name": str(name_of(verb, token, agrees=agrees)),
        "form_action_type": "submit",
        "behaviors": [{"type": "callback", "value": {"t": token}}],
    }


def with_kept_tokens(card: Card, memo: dict[str, Any], ttl: float) -> Card:
    """The card with the tokens that it was last drawn with, so that a redraw changes no button under a finger.

    Those that are past half their life, or from before the values that it now shows, give way to the card's fresh ones.
    """
    kept = memo.get("tokens", {})
    if all(_is_as_good(kept.get(choice), fresh, ttl) for choice, fresh in card.tokens.items()):
        return card.model_copy(update={"tokens": {choice: kept[choice] for choice in card.tokens}})
    if kept:
        memo["older_tokens"] = kept
    memo["tokens"] = dict(card.tokens)
    return card


def _is_as_good(kept: object, fresh: str, ttl: float) -> bool:
    old = parse(kept)
    new = parse(fresh)
    if old is None or new is None:
        return False
    is_alike = (old.key_id, old.delivery_id, old.choice) == (new.key_id, new.delivery_id, new.choice)
    return is_alike and old.mark == new.mark and 0 <= new.issued_at - old.issued_at <= ttl / 2
