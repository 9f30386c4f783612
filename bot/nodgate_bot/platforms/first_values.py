"""The first approver's values, as a later one must read them before a tap can agree to them."""

from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.vote_text import said_with
from nodgate_bot.words import Words
from nodgate_engine.cards import Card
from nodgate_engine.records import unmarked


def first_values(card: Card, words: Words) -> str:
    """As the first vote's line has them. Empty if there are none."""
    if not card.votes:
        return ""
    return one_line(said_with(card.votes[0].model_copy(update={"note": ""}), card.question, words))


def as_shown(card: Card, words: Words, shown: str) -> Card:
    """The card, with buttons that agree to those values only if this text has all of them."""
    if first_values(card, words) in shown:
        return card
    return card.model_copy(update={"tokens": {choice: unmarked(token) for choice, token in card.tokens.items()}})
