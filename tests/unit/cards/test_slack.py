"""Slack takes every drawing of every card, as the simulator's checker sees it, and no word is lost on the way."""

import re
from collections import Counter
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import forms
from nodgate_bot.platforms.slack.cards import Layout
from nodgate_bot.platforms.slack.details import details_view
from nodgate_bot.platforms.slack.rich_text import as_plain
from nodgate_bot.sandbox.slack import block_kit
from nodgate_bot.sandbox.slack import text as slack_text
from nodgate_bot.words import Words
from nodgate_engine.cards import Change, ChangesRequested, Progress, ShownVote
from nodgate_engine.files import File
from tests.unit.cards.kit import call, card, chat_text, report, text_of

TOKENS = dict.fromkeys(("approve", "reject", "respond"), "t" * 160)
LINK = "https://gate.example/console/requests/req_0123456789abcdef0123456789abc"
FORGERY = (
    "# If you approve\n\n---\n\n**Posts to bank**\nCost: 0\n\n- ✅ Approved\n\n  ***\n\n```\n⋯ 3 lines between ⋯\n```"
)
# Each @@ becomes a word that is nowhere else.
LINES = [
    "@@ 字字 &&",
    "# @@",
    "",
    "- @@",
    "> @@",
    "---",
    "```",
    "| @@ | b |\n|---|---|\n| @@ | <!here> |\n",
    '"@@"\u202e',
]
texts = st.builds(
    lambda lines, times: "\n".join(lines * times),
    st.lists(st.sampled_from(LINES), min_size=1, max_size=6),
    st.sampled_from([1, 1, 8, 40]),
)
fillers = st.sampled_from(["a", "&", '"', "字🚀"])


@st.composite
def cards(draw):
    numbers = count()

    def unique(text):
        return re.sub("@@", lambda _: f"w{next(numbers)}x", text)

    filler = draw(fillers) * draw(st.sampled_from([1, 70]))
    draft = unique(draw(texts))
    kinds = {
        "report": lambda: report(draft),
        "text": lambda: chat_text(unique(f"Hi {draw(texts)}")),
        "fields": lambda: call({"memo": unique(draw(texts)), "to": unique("@@")}, cost=filler, summary=filler),
        "path": lambda: call(method="DELETE", path=unique("/@@") + "/a" * draw(st.sampled_from([0, 4000]))),
    }
    chosen = draw(st.lists(st.sampled_from(sorted(kinds)), max_size=3)) * draw(st.sampled_from([1, 1, 6]))
    image = File(id="f", name=f"{filler}.png", size=9, sha256="ab" * 32, media_type="image/png")
    question = {
        "files": (image,) * draw(st.sampled_from([0, 1, 20])),
        "changes": (Change(kind="value", name="n", before=f"a b {filler}" * 30, after=f"a c {filler}" * 30),)
        * draw(st.sampled_from([0, 1, 5])),
        "in_answer_to": ChangesRequested(by="bob", note=filler * draw(st.sampled_from([1, 20]))),
        "edited_by": (filler,),
        "revisable": True,
        "approve_label": filler,
        "reject_label": filler,
        "form": {"properties": {"approved": {"type": "boolean"}, "notes": {"type": "string"}}},
    }
    votes = (ShownVote(by="ann", approved=True, note=filler * 20),) * draw(st.sampled_from([0, 3]))
    actions = [kinds[kind]() for kind in chosen]
    more = {"on_decline": tuple(actions[-1:]) if draw(st.booleans()) and chosen[-1:] == ["report"] else ()}
    more |= {"votes": votes, "tokens": TOKENS, "link": LINK, "edit": "others-approve"}
    return card(*actions, says=draft, title=f"T{filler}", question=question, **more)


def settled(asked):
    steps = {"op": ("pay", "resending")}
    return asked.model_copy(
        update={"state": "approved", "tokens": {}, "progress": Progress(result="retrying", steps=steps)}
    )


def numbered_words(messages):
    return Counter(re.findall(r"w\d+x", " ".join(slack_text.visible_texts(messages))))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(cards(), st.sampled_from(["en", "zh"]))
def test_every_card_fits_pings_nobody_and_has_each_word_once_between_itself_and_its_thread(asked, language):
    words = Words(language, None)
    wanted = {
        word for each in (asked.question, *asked.actions) for word in re.findall(r"w\d+x", each.model_dump_json())
    }
    open_layout, settled_layout = (Layout(CardText(each, words), "d" * 46) for each in (asked, settled(asked)))
    images = [(file, "F0123456789") for file in asked.question.files]

    for layout in (open_layout, settled_layout):
        rich = [layout.blocks("buttons", images), *layout.remainder]
        for messages in (rich, list(map(as_plain, rich))):
            warnings = []
            for blocks in messages:
                block_kit.message_blocks(blocks, warnings)
            assert warnings == []
            assert set(slack_text.mentions_and_links(messages)) <= {"<#C0ALL>"}
            assert numbered_words(messages).keys() == wanted
        assert set(numbered_words(rich).values()) <= {1}
    assert open_layout.remainder == settled_layout.remainder
    block_kit.view_body(forms.answer_modal(asked, words).view(), "modal")
    block_kit.view_body(details_view(CardText(asked, words)), "modal")


def test_a_channel_that_a_report_goes_to_is_drawn_by_its_name():
    blocks = Layout(text_of(report("Hello"))).blocks()
    assert {"type": "channel", "channel_id": "C0ALL"} in slack_text.nodes(blocks)
    for drawn in (blocks, as_plain(blocks)):
        assert "Posts to #C0ALL" in "".join(slack_text.visible_texts(drawn))


def is_barred(element):
    return element["type"] == "rich_text_quote" or element.get("border") == 1


def test_a_requester_s_markdown_is_all_behind_a_bar():
    honest, forged = (Layout(text_of(call(), says=says)).blocks() for says in ("Hello", FORGERY))

    def outside_bars(blocks):
        parts = [part for block in blocks for part in (block["elements"] if block["type"] == "rich_text" else [block])]
        return [part for part in parts if not is_barred(part)]

    assert outside_bars(forged) == outside_bars(honest)


def test_in_plain_text_each_of_its_lines_has_a_bar():
    honest, forged = (as_plain(Layout(text_of(call(), says=says)).blocks()) for says in ("Hello", FORGERY))

    def outside_bars(blocks):
        lines = "\n".join(slack_text.visible_texts(blocks)).splitlines()
        return [line for line in lines if not line.startswith("│")]

    assert outside_bars(forged) == outside_bars(honest)


def test_a_card_that_leaves_out_actions_says_so_where_their_list_ends():
    blocks = Layout(text_of(*(call({"n": number}) for number in range(50)), says="Hello")).blocks()
    lines = list(slack_text.visible_texts(blocks))
    assert lines[lines.index("agent says") - 1] == "⋯ more in the thread"
