"""Splitting and layout hold each platform's limits, as the simulators' own checkers see them."""

import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import cards, forms
from nodgate_bot.platforms.slack.cards import length
from nodgate_bot.platforms.text import clip, split, utf8_length, visible
from nodgate_bot.sandbox.slack import block_kit
from nodgate_bot.sandbox.slack import text as slack_text
from nodgate_bot.words import Words
from nodgate_engine.approvals.inbox import Inbox
from nodgate_engine.cards import Action, Card, Question, ShownVote

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
PIECES = ["a", " ", "\n", "字", "🚀", "👩‍👩‍👧‍👦", "🇨🇳", "e\u0301", "&", "<", ">", '"', "<!here>", "<@Bob>", "\u202e"]
phrases = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
texts = st.builds(lambda phrase, times: phrase * times, phrases, st.sampled_from([0, 1, 30, 600]))
measures = st.sampled_from([utf8_length, length])


def card_of(title="Pay?", evidence="", bodies=(), note="", state="pending", tokens=True):
    write = {"step": "pay", "operation_id": "op", "connector": "bank", "target": "", "method": "POST", "where": "bank"}
    form = {"properties": {"approved": {"type": "boolean"}, "kind": {"title": title, "enum": [evidence, note + "x"]}}}
    question = Question(
        workflow=title,
        requester="agent",
        title=title,
        evidence=evidence,
        is_approval=True,
        form=form,
        reject_label=note,
    )
    return Card(
        request_id="req_1",
        run_id="run_1",
        link="https://gate.example/console/requests/req_1",
        fingerprint="f" * 64,
        expires_at=0,
        question=question,
        actions=tuple(Action(**write, text=body) for body in bodies),
        on_decline=(),
        state=state,
        votes=(ShownVote(by="ann", approved=True, note=note),) * 3,
        tokens={choice: choice * 25 for choice in ("approve", "reject", "respond") if tokens and state == "pending"},
    )


any_card = st.builds(
    card_of,
    phrases.map(lambda phrase: ("T" + phrase * 140)[:140]),
    texts,
    st.builds(lambda text, count: [text] * count, texts, st.sampled_from([0, 1, 2, 12])),
    texts,
    st.sampled_from(["pending", "rejected"]),
    st.booleans(),
)
any_words = st.sampled_from([Words("en", None), Words("zh", None)])


@quick
@given(texts, st.integers(60, 2048), measures)
def test_parts_fit_join_to_the_whole_and_break_no_character(text, limit, measure):
    parts = split(text, limit, measure)
    assert all(0 < measure(part) <= limit for part in parts)
    assert [each for part in parts for each in regex.findall(r"\X", part)] == regex.findall(r"\X", text)
    assert measure(clipped := clip(text, limit, measure)) <= limit
    assert text.startswith(clipped.removesuffix("…"))


def test_a_character_larger_than_the_limit_is_cut_like_any_text():
    parts = split(text := "e" + "\u0301" * 500, 100)
    assert "".join(parts) == text
    assert max(map(utf8_length, parts)) <= 100


@quick
@given(any_card, any_words)
@example(card_of("&" * 140), Words("en", None))
@example(card_of('"' * 140), Words("en", None))
def test_slack_accepts_every_card_form_and_list_and_finds_nothing_live(card, words):
    warnings = []
    listing = cards.inbox(Inbox([card] * 20, more=False), words, "https://gate.example/console")
    for blocks in (cards.Layout(CardText(card, words)).blocks(), listing):
        block_kit.message_blocks(blocks, warnings)
        assert warnings == list(slack_text.mentions_and_links(blocks)) == []
    if card.tokens:
        block_kit.view_body(forms.answer_modal(card, words).view(), "modal")


@pytest.mark.parametrize("hidden", ["\u202e", "\u200b", "\u200f", "\ufeff", "\x85", "\x00", "\U000e0041"])
def test_characters_that_hide_or_reorder_text_are_spelt_out(hidden):
    assert visible(f"1{hidden}0") == f"1‹U+{ord(hidden):04X}›0"


def test_joined_emoji_and_flags_are_left_alone():
    emoji = "👩‍👩‍👧‍👦❤️🏴\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f"
    assert visible(emoji) == emoji


def test_a_note_cannot_pass_for_another_vote():
    text = CardText(card_of(note="fine\nbob approved"), Words("en", None))
    assert text.votes[0] == "ann approved: fine bob approved"


def test_a_draft_cannot_imitate_a_heading_of_the_full_text():
    text = CardText(card_of(evidence="【If you approve】\nPay 1", bodies=["Pay 900"]), Words("en", None))
    assert text.as_document().count(text.marked(text.actions_heading)) == 1
    assert text.short_fingerprint in text.marked(text.actions_heading)


def test_slack_s_link_stands_out_only_where_chat_may_not_decide():
    for tokens, style in ((True, None), (False, "primary")):
        blocks = cards.Layout(CardText(card_of(tokens=tokens), Words("en", None))).blocks()
        (link,) = (block["elements"][0] for block in blocks if block.get("block_id") == "console")
        assert link.get("style") == style


def asking(properties, *required, **editable):
    card = card_of()
    form = {"properties": {"approved": {"type": "boolean"}} | properties, "required": list(required)}
    return card.model_copy(update={"question": card.question.model_copy(update={"form": form, "editable": editable})})


@pytest.mark.parametrize(
    ("schema", "empty"),
    [
        ({"type": "string", "format": "date", "default": "soon"}, {"selected_date": None}),
        ({"type": "number", "default": "many"}, {"value": None}),
    ],
)
def test_a_slack_edit_leaves_alone_a_value_that_its_input_cannot_show(schema, empty):
    modal = forms.edit_modal(asking({}, x=schema), Words("en", None))
    assert not [key for key in modal.view()["blocks"][-1]["element"] if key.startswith("initial")]
    assert modal.read({"x": {"field": empty}}) == ({}, {})


def test_a_slack_edit_keeps_the_line_ends_of_a_text():
    modal = forms.edit_modal(asking({}, x={"type": "string", "default": "one\r\ntwo"}), Words("en", None))
    assert modal.read({"x": {"field": {"value": "one\ntwo!"}}}) == ({"x": "one\r\ntwo!"}, {})
