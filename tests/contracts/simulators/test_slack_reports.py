"""Rich text, tables and images, as Slack takes and reads them."""

import pytest
from slack_sdk.models.blocks import RichTextBlock, RichTextElementParts, RichTextSectionElement

from tests.contracts.simulators.slack_kit import error_of, section
from tests.support.files import PNG


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def rich(*leaves, kind="section", **fields):
    return {"type": "rich_text", "elements": [{"type": f"rich_text_{kind}", "elements": list(leaves), **fields}]}


def table(rows=1, columns=1, cell="x"):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": cell}] * columns] * rows}


LINE = rich(text("x"))["elements"][0]


@pytest.mark.parametrize(
    ("blocks", "accepted"),
    [
        ([rich(text("x", style={"bold": True}))], True),
        ([rich(text(""))], False),
        ([rich()], False),
        ([rich(text("x", style={"huge": True}))], False),
        ([rich({"type": "link", "text": "x"})], False),
        ([rich(LINE, kind="list", style="ordered", indent=8)], True),
        ([rich(LINE, kind="list", style="ordered", indent=9)], False),
        ([rich(text("x"), kind="list", style="bullet")], False),
        ([rich(LINE, kind="quote")], False),
        ([table(rows=100), section("x")], True),
        ([table(columns=20)], True),
        ([table(rows=101)], False),
        ([table(columns=21)], False),
        ([table(cell="")], False),
        ([table(), table()], False),
        ([{"type": "image", "alt_text": "x", "slack_file": {"id": "F0NONE"}}], False),
    ],
)
async def test_limits(client, blocks, accepted):
    error = await error_of(client.chat_postMessage(channel="C0OPS", text="x", blocks=blocks))
    assert error == (None if accepted else "invalid_blocks")


async def test_a_view_takes_no_table(client):
    view = {"type": "home", "blocks": [table()]}
    assert await error_of(client.views_publish(user_id="U0ANN", view=view)) == "invalid_arguments"


async def test_pings_and_links_are_read_from_what_the_sdk_writes(slack, client):
    parts = RichTextElementParts
    leaves = [
        parts.Text(text="<!here> "),
        parts.Link(url="https://b.example", text="docs"),
        parts.User(user_id="U0ANN"),
    ]
    block = RichTextBlock(elements=[RichTextSectionElement(elements=leaves)])

    await client.chat_postMessage(channel="C0OPS", text="<https://a.example|x>", blocks=[block])

    [message] = slack.messages("C0OPS")
    assert message.pinged == ["<@U0ANN>"]
    assert message.hyperlinks == [("x", "https://a.example"), ("docs", "https://b.example")]
    assert message.visible_text == "x\n<!here> docs@U0ANN"


@pytest.mark.parametrize(("content", "error"), [(PNG, None), (b"a,b\n1,2\n", "invalid_blocks")])
async def test_an_image_block_shows_only_a_picture(client, content, error):
    uploaded = await client.files_upload_v2(content=content, filename="chart.png")
    block = {"type": "image", "alt_text": "chart", "slack_file": {"id": uploaded["file"]["id"]}}

    assert await error_of(client.chat_postMessage(channel="C0OPS", text="x", blocks=[block])) == error


async def test_an_upload_takes_no_markdown_block(client):
    blocks = '[{"type": "markdown", "text": "x"}]'
    upload = client.files_upload_v2(content=PNG, filename="chart.png", channel="C0OPS", blocks=blocks)

    assert await error_of(upload) == "internal_error"
