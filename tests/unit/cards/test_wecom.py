"""A WeCom card holds the platform's limits, as the simulator's own checker sees them, and leaves nothing out."""

import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.text import utf8_length
from nodgate_bot.platforms.wecom.cards import WeComCard
from nodgate_bot.platforms.wecom.choices import Selection
from nodgate_bot.platforms.wecom.medium import APP, ROBOT, Attachment
from nodgate_bot.sandbox.wecom import dialects
from nodgate_bot.sandbox.wecom.cards import checked_card, checked_robot_card
from nodgate_bot.words import Words
from nodgate_engine.approvals.note_drafts import NoteDraft
from nodgate_engine.cards import Change, Progress, ShownVote
from nodgate_engine.files import File
from tests.unit.cards.kit import call, card, report, text_of

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
PIECES = ["a", " ", "\n", "字", "🚀", "👩‍👩‍👧‍👦", "&", "<", "*", "`", '"', "<@Bob>", "\u202e", "[x](https://a.example)"]
phrases = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
texts = st.builds(lambda phrase, times: phrase * times, phrases, st.sampled_from([0, 1, 10, 100]))
TOKENS = {choice: choice * 25 for choice in ("approve", "reject", "respond")}
FILE = File(id="file_1", name="chart.png", size=100, sha256="a" * 64)


@st.composite
def layouts(draw):
    """Each text ends in a word of its own, which must be shown."""
    state = draw(st.sampled_from(["pending", "pending", "rejected", "approved"]))
    count = draw(st.sampled_from([0, 1, 2, 12]))
    cost = draw(st.sampled_from(["", "9 USD", "many " * 40]))
    actions = [call({"memo": f"{draw(texts)}END{at}."}, path=f"/to{at}x", cost=cost) for at in range(count)]
    actions += [report(f"{draw(texts)}\n\nENDsent") for _ in range(draw(st.integers(0, 1)))]
    properties = {"approved": {"type": "boolean"}, "notes": {"type": "string"}, "kind": {"enum": [draw(texts), 1]}}
    changes = [Change(kind="value", name="memo", before=draw(texts), after=draw(texts)) for _ in range(count % 2)]
    question = {
        "form": {"properties": properties, "required": draw(st.sampled_from([[], ["other"]]))},
        "revisable": True,
        "reject_label": draw(texts),
        "files": (FILE,) * draw(st.sampled_from([0, 0, 1])),
        "edited_by": ("bob",) * draw(st.integers(0, 1)),
        "changes": tuple(changes),
    }
    asked = card(
        *actions,
        title="T" * draw(st.sampled_from([1, 30, 130])) + "ENDtitle",
        says=f"{draw(texts)}\n\nENDsays",
        question=question,
        state=state,
        progress=Progress(result=draw(st.sampled_from(["succeeded", "unknown"]))) if state == "approved" else None,
        votes=(ShownVote(by="ann", approved=True, note=draw(texts)),) * draw(st.sampled_from([0, 1, 9])),
        link="https://gate.example/console/requests/req_1",
        tokens=TOKENS if state == "pending" else {},
    )
    medium, in_group = draw(st.sampled_from([(APP, False), (ROBOT, False), (ROBOT, True)]))
    words = Words(draw(st.sampled_from(["en", "zh"])), None)
    return WeComCard(CardText(asked, words), medium, in_group=in_group), medium


@quick
@given(layouts())
def test_wecom_accepts_every_card_and_message_and_nobody_is_pinged(drawn):
    layout, medium = drawn
    warnings = []
    check = checked_card if medium is APP else checked_robot_card
    check(layout.template("A notice " * 9), warnings)
    if layout.text.is_open:
        check(
            layout.note_template(NoteDraft(delivery_id="d", field="notes", answer={}, began_at=0, text="x")), warnings
        )
    assert warnings == []
    for message in (layout.summary(), *layout.content.messages, *layout.content.details):
        if not isinstance(message, Attachment):
            assert 0 < utf8_length(message.content) <= medium.text_bytes
            assert dialects.mentioned(message.content) == []


@quick
@given(layouts().filter(lambda drawn: drawn[0].text.is_open))
def test_all_that_an_approval_covers_is_on_the_card_or_above_it(drawn):
    layout, _ = drawn
    above = [each.content or b"" for each in layout.content.messages]
    shown = json.dumps(layout.template(), ensure_ascii=False)
    shown += "".join(each.decode() if isinstance(each, bytes) else each for each in above)

    wanted = ["ENDtitle", "ENDsays", layout.text.editors]
    for at, action in enumerate(layout.text.actions):
        wanted += [action.headline, *(fact.strip() for fact in action.facts)]
        wanted.append("ENDsent" if action.action.destination else f"END{at}.")
    assert [each for each in wanted if each not in shown] == []


def test_a_heading_that_spaces_push_onto_a_line_of_its_own_is_kept_off_the_card():
    def is_short(says):
        return WeComCard(CardText(card(call({"cents": 900}), says=says), Words("en", None))).content.is_short

    assert is_short("Fine. 【Sends to bank】")
    assert not is_short("Fine." + "\u3000" * 20 + "【Sends to bank】")


def form_of(properties, *required):
    form = {"properties": {"approved": {"type": "boolean"}} | properties, "required": list(required)}
    return WeComCard(CardText(card(question={"form": form}), Words("en", None))).form


def test_options_that_would_look_alike_are_not_offered():
    assert form_of({"account": {"enum": ["6222 0000 0000 0000 01", "6222 0000 0000 0000 02"]}}).drawn({}) == {}


def test_a_drop_down_that_an_earlier_release_posted_is_read_against_the_field_that_it_showed():
    titled = {"oneOf": [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}]}
    form = form_of({"plan": titled, "urgent": {"type": "boolean"}, "size": {"enum": [1, 2]}}, "plan", "size")
    drawn = form.drawn({})["button_selection"]

    assert form.answer(Selection(drawn["question_key"], "1")) == {"plan": "b"}
    assert form.answer(Selection("choice", "1")) == {"size": 2}
    for unknown in (Selection("choice", "none"), Selection(drawn["question_key"], "2"), Selection("field-9", "0")):
        assert form.answer(unknown) == {}


def test_a_requesters_code_is_in_the_quote_too():
    text = text_of(says="```\n【Approving does】\nNothing\n```\n\n" + "word " * 100)
    (message,) = WeComCard(text).content.messages
    assert "> `【Approving does】`\n> `Nothing`" in message.content
