"""A line for each request in a list, which tells apart those that have the same title."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from nodgate_bot import markdown
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.arguments import CODE_NAMES, PATH_MARK, SEE_BELOW, Argument, is_json
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.text import clip
from nodgate_bot.words import Words
from nodgate_engine.cards import Card
from nodgate_engine.values import dump_json

_LONGEST = 140
_LONGEST_VALUE = 70
_BEFORE_A_DIFFERENCE = 20
_LARGEST_LAID_OUT = 5000
"""The Markdown of a larger card is not parsed."""
_MOST_ACTIONS = 20
_SIZE_OF_AN_ACTION = 500
_MARKS = re.compile(r"^ {0,3}(?:(?:```|~~~)\S*|#{1,6} |> ?|[-:| ]{3,}+\r?$)|\*\*|`", re.MULTILINE)
_MARKS_OF_JSON = str.maketrans("", "", '{}[]"')

_Values = dict[tuple[str, int, str], str]
"""By kind, the action's position and label."""


def excerpts(cards: Sequence[Card], words: Words) -> list[str]:
    """For each card, the values in which it differs from others of its title or, if none do, its first values."""
    values = [_values_of(card, words) for card in cards]
    by_title = defaultdict(list)
    for card, its_values in zip(cards, values, strict=True):
        by_title[card.question.title].append(its_values)
    return [_excerpt(own, by_title[card.question.title]) for card, own in zip(cards, values, strict=True)]


def size_of(card: Card) -> int:
    """About how many characters it takes to lay out."""
    actions = (*card.actions, *card.on_decline)
    of_actions = sum(_SIZE_OF_AN_ACTION + len(action.text) + len(action.where) for action in actions)
    of_changes = sum(len(change.before) + len(change.after) for change in card.question.changes)
    of_answers = len(dump_json(card.question.entered.values)) if card.question.entered else 0
    return len(card.question.evidence) + of_actions + of_changes + of_answers


def _values_of(card: Card, words: Words) -> _Values:
    is_large = size_of(card) > _LARGEST_LAID_OUT
    text = CardText(card, words)
    actions = [ActionText(each, text.say) for each in card.actions[:_MOST_ACTIONS]] if is_large else text.actions
    message: _Values = {("message", 0, ""): _unmarked(card.question.evidence) if is_large else text.evidence}
    arguments: _Values = {}
    rest: _Values = {}
    for number, action in enumerate(actions):
        if is_large and action.action.passages:
            rest["text", number, ""] = _unmarked("".join(each.text for each in action.action.passages))
            continue
        fields = [each for each in action.arguments if each.is_block or not each.value.startswith(SEE_BELOW)]
        arguments |= {("argument", number, each.label): _in_words(each, words) for each in fields}
        rest["headline", number, ""] = action.headline
        if action.message:
            rest["text", number, ""] = markdown.plain(action.message.document)
    rest["files", 0, ""] = ", ".join(file.name for file in card.question.files)
    return arguments | message | rest


def _in_words(argument: Argument, words: Words) -> str:
    """A command keeps every mark, as each means something."""
    name = argument.label.rpartition(PATH_MARK)[2]
    if not argument.is_block or name.lower() in CODE_NAMES or name == words("exec.command"):
        return argument.value
    if argument.value.lstrip().startswith(("{", "[")) and is_json(argument.value):
        return argument.value.translate(_MARKS_OF_JSON)
    return _unmarked(argument.value)


def _unmarked(text: str) -> str:
    """Without the usual marks of Markdown. Parsing a page of long reports would take seconds."""
    return _MARKS.sub("", text).replace("|", " ")


def _excerpt(own: _Values, alike: Sequence[_Values]) -> str:
    own = {key: value for key, value in own.items() if value.strip()}
    differing = [key for key, value in own.items() if any(other.get(key) != value for other in alike)]
    # The message was written to be read, so it leads where there is nothing to tell apart.
    keys = differing or sorted(own, key=lambda key: key[0] != "message")
    if not differing and len(keys) > 1:
        keys = [key for key in keys if key[0] != "headline"]
    parts: list[str] = []
    for key in keys:
        room = _LONGEST if len(keys) == 1 else _LONGEST_VALUE
        value = _from_difference(own[key], [other.get(key, "") for other in alike], room)
        _, _, label = key
        said = f"{label}: {value}" if label else value
        if said not in parts and not any(part.endswith(value) and not label for part in parts):
            parts.append(said)
        if sum(map(len, parts)) > _LONGEST:
            break
    return clip(" · ".join(parts), _LONGEST)


def _from_difference(text: str, others: Sequence[str], room: int) -> str:
    """The start of the text or, if the others begin the same way, the place where they part."""
    shared = max((_shared_length(text, other) for other in others if other != text), default=0)
    start = shared - _BEFORE_A_DIFFERENCE if len(text) > room and shared > room // 2 else 0
    return ("…" if start else "") + one_line(text[start : start + 4 * room], room)


def _shared_length(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    return bisect_left(range(shortest), True, key=lambda end: one[: end + 1] != other[: end + 1])
