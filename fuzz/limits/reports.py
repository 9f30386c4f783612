"""Markdown in the shapes that take a parser or a splitter longest, drawn for every destination."""

import itertools
from typing import NamedTuple

from nodgate_bot.console.markdown import html
from nodgate_bot.markdown import parse
from nodgate_bot.platforms.feishu import markdown as feishu
from nodgate_bot.platforms.slack import markdown as slack
from nodgate_bot.platforms.wecom import markdown as wecom
from nodgate_bot.words import Words
from tests.support.files import REPORT

USUAL_BYTES = 10_000  # ten times this must still be parsed: past 20,000 marks, the rest is plain text
_WORDS = Words("en", None)
_unique = itertools.count()


class Shape(NamedTuple):
    repeated: str
    start: str = ""


SHAPES = {
    "a report": Shape(REPORT + "\n"),
    "one table": Shape("| 李子, from the orchard on the hill | **4.5** |\n", start="| Crop | Tons |\n|-|-:|\n"),
    "nested lists": Shape("1. one\n   - two\n     > three\n"),
    "one line of links": Shape("[the *order*](https://shop.example/1) "),
    "one block of code": Shape("echo <@all> ``\n", start="```sh\n"),
    "Chinese without a break": Shape("周报"),
    "marks that never close": Shape("*apples _bananas [cherries ![damsons <elderberries ~~figs "),
}


def draw(shape, size):
    times = size // len(shape.repeated.encode())
    document = parse(f"# {next(_unique)}\n\n{shape.start}{shape.repeated * times}")  # new, so that no cache holds it
    assert html(document, _WORDS)
    assert slack.messages(document)
    assert feishu.parts(document)
    assert wecom.parts(document, "markdown", 2048)
    assert wecom.parts(document, "markdown_v2", 4096)
