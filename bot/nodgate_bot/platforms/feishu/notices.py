"""The cards that decide nothing: a flood's, an alert, and those that only lead somewhere else."""

from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.feishu.cards import colour_of
from nodgate_bot.platforms.feishu.elements import Colour, card, console_link, lines
from nodgate_bot.platforms.feishu.markdown import Element
from nodgate_bot.platforms.flood_text import FloodText
from nodgate_bot.words import Words
from nodgate_engine.cards import Alert, Card
from nodgate_engine.flood_cards import FloodCard


def flood(text: FloodText) -> Element:
    link = console_link(text.link_label, text.card.link, prominent=text.card.counts.waiting > 0)
    return card(text.title, "", _flood_colour(text), [*lines(text.lines), *link])


def alert(about: Alert, words: Words) -> Element:
    title, *details, _ = alert_lines(about, words)  # the last gives the address, which the button opens
    link = console_link(words("open"), about.link, prominent=True)
    return card(title, "", "red", [*lines(details), *link])


def replaced(old: Card | FloodCard, words: Words) -> Element:
    """It holds none of the requester's words, so that no filter can leave the old buttons standing."""
    link = console_link(words("open"), old.link)
    return card(words("feishu.replaced.title"), "", "grey", [*lines([words("feishu.replaced")]), *link])


# For when Feishu will not take a card. These have only the gateway's own words, which trip no filter.


def link_to_request(text: CardText) -> Element:
    return _only_a_link(text.label, colour_of(text.card), text.card.link, text.say)


def link_to_flood(text: FloodText) -> Element:
    return _only_a_link(text.news, _flood_colour(text), text.card.link, text.say)


def link_to_case(about: Alert, words: Words) -> Element:
    return _only_a_link(words("alert.notification"), "red", about.link, words)


def _only_a_link(title: str, colour: Colour, url: str, words: Words) -> Element:
    link = console_link(words("open"), url, prominent=True)
    return card(title, "", colour, [*lines([words("feishu.only-a-link")]), *link])


def _flood_colour(text: FloodText) -> Colour:
    return "orange" if text.card.counts.waiting else "grey"
