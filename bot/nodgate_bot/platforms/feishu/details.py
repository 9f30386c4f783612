"""A card's folded panel for an engineer: the ids and digests, and the calls exactly as they are sent."""

from collections.abc import Iterator

from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.feishu.elements import clipped, folded, lines, small
from nodgate_bot.platforms.feishu.markdown import Budget, Element

_LONGEST_VALUE = 1500
_LONGEST_HEADLINE = 300


def details_panel(text: CardText, room: Budget) -> list[Element]:
    """As much as the room holds. Nothing that is approved is only here."""
    title = text.button("details")
    more = [small(text.say("details.more"))]
    room = room.less([folded(title, more)])
    if not room.holds([]):
        return []
    shown: list[Element] = []
    is_whole = True
    for headline, details in _groups(text):
        short = [each._replace(value=clipped(each.value, _LONGEST_VALUE)) for each in details]
        drawn = [*headline, *lines([line for each in short for line in each.lines])]
        is_whole &= short == details and room.holds(drawn)
        if not room.holds(drawn):
            break
        room = room.less(drawn)
        shown += drawn
    return [folded(title, shown if is_whole else shown + more)]


def _groups(text: CardText) -> Iterator[tuple[list[Element], list[Argument]]]:
    yield [], text.details
    for number, action in enumerate([*text.actions, *text.on_decline], 1):
        instead = [small(text.say("decline.instead"))] if number == len(text.actions) + 1 else []
        yield [*instead, small(clipped(f"{number}. {action.headline}", _LONGEST_HEADLINE))], action.details
