"""Whatever a request holds, its Feishu card keeps to the limits, as the simulator's own checker sees them."""

import json
import time

from hypothesis import example, given, settings
from hypothesis import strategies as st

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.feishu.cards import Layout
from nodgate_bot.sandbox.feishu import cards, dialect, elements
from nodgate_bot.sandbox.feishu.tenant import Tenant, Upload
from nodgate_bot.words import Words
from nodgate_engine.cards import ShownAmount, ShownVote
from nodgate_engine.files import File
from tests.unit.test_card_layout import any_card, any_words, card_of

ENGLISH = Words("en", None)
TOKENS = {
    each: f"{'a' * 8}.req_{'b' * 29}-{'c' * 12}.{each}.1800000000.{'d' * 16}.{'e' * 64}"
    for each in ("approve", "reject", "respond")
}


def crowded(filler, fields, actions=40):
    """Every part of the card as large as it can be."""
    card = card_of(filler * 140, filler * 9000, [json.dumps({"k": filler * 150})] * actions, filler * 1000)
    form = {"approved": {}} | {f"f{at}": field for at, field in enumerate(fields)}
    files = [File(id="", name=f"{filler * 200}{at}.png", size=9, sha256=f"{at:064}") for at in range(10)]
    asked = {"form": {"properties": form}, "files": files, "revisable": True, "edited_by": (filler * 300,)}
    asked |= {"approve_label": filler * 300}
    amount = ShownAmount(text=filler * 300, above_limits=(filler * 300,))
    parts = {"asked_by": filler * 300, "amount": amount, "edit": "others-approve", "votes": ()}
    return card.model_copy(update={"question": card.question.model_copy(update=asked), **parts})


def drawn(card, words=ENGLISH):
    card = card.model_copy(update={"tokens": TOKENS if card.tokens else {}})
    layout = Layout(CardText(card, words), is_private=True)
    images = [(file, "k" * 60) for file in card.question.files[:3]]
    return [layout.card("buttons", images), *(layout.replies or ())]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(any_card, any_words, st.just(None))
@example(crowded('"', [], actions=1), ENGLISH, True)
@example(crowded('"', [{"type": "string", "title": '"' * 300, "default": '"' * 200}] * 20), ENGLISH, True)
@example(crowded("字", [{"enum": list(range(9))}] * 20), Words("zh", None), True)
def test_feishu_takes_every_card_and_finds_nothing_live(card, words, must_approve):
    tenant = Tenant(time.time, rate_limits=False)
    tenant.images["k" * 60] = Upload("", b"")
    first, *replies = drawn(card, words)
    for each in (first, *replies):
        body = {"receive_id": "oc_" + "0" * 32, "msg_type": "interactive", "uuid": "0" * 40}
        body["content"] = json.dumps(each, ensure_ascii=False, separators=(",", ":"))
        assert len(json.dumps(body, ensure_ascii=False).encode()) <= 24_000
        assert len(list(elements.walk(each))) <= 200
        cards.checked(tenant, each)
        assert dialect.read_card(each).tags == []
    assert not must_approve or ("approve_req" in str(first) and elements.tagged(first, "collapsible_panel"))


def test_votes_do_not_move_the_cut():
    card = card_of(evidence="word " * 9000, bodies=["Pay " * 2000])
    with_votes = card.model_copy(update={"votes": (ShownVote(by="ann", approved=True, note="字" * 900),) * 4})
    assert drawn(with_votes)[1:] == drawn(card.model_copy(update={"votes": ()}))[1:] != []


def test_every_action_is_on_the_card_or_in_its_replies_and_the_card_says_that_it_is_short():
    first, *replies = drawn(card_of(bodies=[json.dumps({"order": f"o{at}x"}) for at in range(90)]))
    shown = "".join(dialect.read_card(each).shown for each in replies)
    assert all(f"order: o{at}x" in shown for at in range(90))
    assert "shortened here" in dialect.read_card(first).shown


def test_no_line_of_a_long_value_can_pass_for_a_field():
    cards_drawn = drawn(card_of(bodies=[json.dumps({"memo": "x" * 3000 + "cents: 1\ncents: 2" * 400})]))
    lines = [line for each in cards_drawn for line in dialect.read_card(elements.folded(each)).shown.splitlines()]
    assert {line[0] for line in lines if "cents" in line} == {"│"}
