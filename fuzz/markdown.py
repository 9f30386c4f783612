"""Markdown: whatever the text, each drawing fits its platform, pings nobody and hides no host.

The drawings are read back by the simulators, which have code of their own for that.
"""

from nodgate_bot.console.markdown import html
from nodgate_bot.markdown import of_pieces, parse, plain
from nodgate_bot.platforms.feishu import markdown as feishu
from nodgate_bot.platforms.slack import markdown as slack
from nodgate_bot.platforms.wecom import markdown as wecom
from nodgate_bot.sandbox.feishu.dialect import read_card
from nodgate_bot.sandbox.slack import block_kit
from nodgate_bot.sandbox.slack import text as slack_text
from nodgate_bot.sandbox.wecom import dialects
from nodgate_bot.words import Words
from nodgate_engine import passages
from tests.support.files import REPORT
from tests.support.markdown import HIDDEN, Page, assert_hosts_shown, sample

_WORDS = Words("en", None)
_WECOM_BYTES = 2048
_FEISHU_BUDGET = feishu.Budget(size=3000, elements=12, tables=1)
_LONGEST_SEED = 600  # a short input is tried many more times in a minute
_TEMPLATES = (
    "Pay **{{ x }}** [now](https://a.example)",
    "# Plan\n\n{{ x }}",
    "|a|\n|-|\n|{{ x }}|",
    "```\n{{ x }}\n```",
)


class Markdown:
    async def prepare(self, rig):
        short = [text for text in map(sample, range(150)) if len(text) < _LONGEST_SEED]
        return [text.encode() for text in (REPORT, *short, "周报 [a](https://a.example) " * 120)]

    async def feed(self, data):
        text = data.decode(errors="replace")
        template = _TEMPLATES[len(data) % len(_TEMPLATES)]
        for document in (parse(text), of_pieces(passages.of_template(template, {"x": text}))):
            assert not set(plain(document)) & set(HIDDEN)
            _check_page(document)
            _check_slack(document)
            _check_wecom(document, "markdown")
            _check_wecom(document, "markdown_v2")
            _check_feishu(document)


def _check_page(document):
    page = Page(html(document, _WORDS))
    page.assert_only_formatting()
    assert_hosts_shown(page.links)


def _check_slack(document):
    for blocks in slack.messages(document):
        block_kit.message_blocks(blocks, [])  # raises on what Slack refuses
        assert [each for each in slack_text.mentions_and_links(blocks) if each.startswith(("<@", "<#", "<!"))] == []
        assert_hosts_shown(slack_text.hyperlinks(blocks))


def _check_feishu(document):
    for elements in feishu.parts(document, _FEISHU_BUDGET):
        assert _FEISHU_BUDGET.holds(elements)
        reading = read_card({"body": {"elements": elements}})
        assert (reading.tags, reading.images) == ([], []), elements
        assert_hosts_shown(reading.hyperlinks)


def _check_wecom(document, dialect):
    for content in wecom.parts(document, dialect, _WECOM_BYTES):
        assert len(content.encode()) <= _WECOM_BYTES
        assert dialects.mentioned(content) == [], content
        assert_hosts_shown(dialects.hyperlinks(dialect, content))
