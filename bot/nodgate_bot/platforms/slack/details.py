"""The modal behind a card's Details button: the calls exactly as they are sent, and the ids and digests."""

from collections.abc import Iterator

from nodgate_bot.markdown import Code, Document, Paragraph, Span
from nodgate_bot.platforms.arguments import SEE_ABOVE, Argument
from nodgate_bot.platforms.card_content import SHORTEST_REPEAT
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import markdown
from nodgate_bot.platforms.slack.blocks import Block, console_link, context, json_length, section, sections
from nodgate_bot.platforms.slack.forms import modal_view
from nodgate_bot.platforms.slack.rich_text import field
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_engine.values import dump_json

# Of a view's 100 blocks and 250 kB.
_MOST_BLOCKS = 90
_MOST_BYTES = 100_000
_LONGEST_VALUE = 12_000
_LONGEST_LINE = 1000


def details_view(text: CardText) -> Block:
    blocks = [section(text.title), *sections(clip("\n".join(text.status), _LONGEST_VALUE)), *_fields(text.details)]
    size = utf8_length(dump_json(blocks))
    is_whole = True
    for drawn, is_all in _actions(text):
        size += utf8_length(dump_json(drawn))
        is_whole &= is_all
        if size > _MOST_BYTES or len(blocks) + len(drawn) > _MOST_BLOCKS:
            is_whole = False
            break
        blocks += drawn
    if not is_whole:
        blocks.append(context(text.say("details.more")))
    blocks += console_link(text.say("open"), text.card.link, prominent=not is_whole)
    return modal_view(text.button("details"), blocks, text.say)


def _actions(text: CardText) -> Iterator[tuple[list[Block], bool]]:
    """The blocks of each, and whether they hold all of it."""
    first_with: dict[str, int] = {}
    for number, action in enumerate([*text.actions, *text.on_decline], 1):
        details = action.details
        body = action.action.text
        first = first_with.setdefault(body, number)
        if first != number and len(body) >= SHORTEST_REPEAT:
            details[-1] = Argument(details[-1].label, f"{SEE_ABOVE} {text.say('action.same', number=first)}")
        instead = [context(text.say("decline.instead"))] if number == len(text.actions) + 1 else []
        headline = section(clip(f"{number}. {action.headline}", _LONGEST_LINE, json_length))
        is_all = all(len(each.value) <= _LONGEST_VALUE for each in details)
        yield [{"type": "divider"}, *instead, headline, *_fields(details)], is_all


def _fields(details: list[Argument]) -> list[Block]:
    lines = [span for each in details if not each.is_block for span in (Span("\n"), *field(each))][1:]
    codes = [
        Document.of(Paragraph.of(Span(each.label, bold=True)), Code(clip(each.value, _LONGEST_VALUE)))
        for each in details
        if each.is_block
    ]
    pieces = markdown.messages(Document.of(Paragraph.of(*lines), *codes), numbered=False, most=_MOST_BLOCKS + 1)
    return [block for piece in pieces for block in piece]
