"""What a card adds to `markdown.py`: a bar beside a requester's words, labelled fields, and channels by name."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from nodgate_bot.markdown import Block as TreeBlock
from nodgate_bot.markdown import Document, List, Paragraph, Quote, Rule, Span
from nodgate_bot.markdown.layout import RULE
from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.slack import markdown
from nodgate_bot.platforms.slack.blocks import Block, sections

A_CHANNEL = "channel"
"""In place of a link's address. No requester's link can have it, as theirs are all web addresses."""


def field(argument: Argument) -> list[Span]:
    """On one line. Only a label is bold."""
    return [Span(f"{argument.label}: ", bold=True), Span(argument.value)]


def as_plain(blocks: Sequence[Block]) -> list[Block]:
    """The same words in sections, for when Slack refuses rich text or a table. A mark on each line is the bar."""
    plain: list[Block] = []
    for is_rich, run in groupby(blocks, lambda block: block["type"] in ("rich_text", "table")):
        if is_rich:
            plain += sections("\n".join(line for block in run for line in _plain_lines(block)))
        else:
            plain += (block for block in run if block["type"] != "image")
    return plain


def _plain_lines(block: Block) -> Iterator[str]:
    parts = [block] if block["type"] == "table" else [block | {"elements": [each]} for each in block["elements"]]
    for part in parts:
        is_own = part["type"] == "rich_text" and part["elements"][0]["type"] == "rich_text_section"
        words = "".join(each["text"]["text"] for each in markdown.as_plain_text([_with_leaves(part, _as_text)]))
        yield from (line if is_own else f"│{line}" for line in words.splitlines())


def barred(document: Document) -> Document:
    return Document.of(Quote(_without_rules(document.blocks))) if document else document


def _without_rules(blocks: Iterable[TreeBlock]) -> tuple[TreeBlock, ...]:
    """A divider cannot be behind a bar, and would seem to end the requester's words."""

    def redrawn(block: TreeBlock) -> TreeBlock:
        if isinstance(block, Quote):
            return Quote(_without_rules(block.blocks))
        if isinstance(block, List):
            return List(tuple(map(_without_rules, block.items)), block.start)
        return Paragraph.of(RULE) if isinstance(block, Rule) else block

    return tuple(map(redrawn, blocks))


def as_one_block(blocks: Iterable[Block]) -> Block:
    return {"type": "rich_text", "elements": [element for block in blocks for element in block["elements"]]}


def with_channels(block: Block) -> Block:
    """Each link to `A_CHANNEL`, whose text is a channel's id, becomes that channel."""
    return _with_leaves(block, _as_channel)


def _with_leaves(block: Block, change: Callable[[Block], Block]) -> Block:
    if "elements" not in block:
        return change(block)
    return block | {"elements": [_with_leaves(each, change) for each in block["elements"]]}


def _as_channel(leaf: Block) -> Block:
    return {"type": "channel", "channel_id": leaf["text"]} if leaf.get("url") == A_CHANNEL else leaf


def _as_text(leaf: Block) -> Block:
    return {"type": "text", "text": f"#{leaf['channel_id']}"} if leaf["type"] == "channel" else leaf


def compact(blocks: Sequence[Block]) -> list[Block]:
    """A message takes few blocks, and one of rich text takes many paragraphs."""
    runs = groupby(blocks, lambda block: block["type"] == "rich_text")
    return [block for is_rich, run in runs for block in ([as_one_block(run)] if is_rich else run)]
