"""The documents of a card, and what an approval of one binds."""

import pytest

from nodgate_bot.markdown import Document, Paragraph, beside_report, draws, of_question, parse
from nodgate_engine import passages
from nodgate_engine.cards import Question
from nodgate_engine.expressions import Pending
from nodgate_engine.values import dump_json
from tests.support.files import REPORT
from tests.unit.markdown.kit import action


def question(template="", title="Go?", evidence="", **values):
    found = passages.of_template(template, values) if template else ()
    fixed = {"workflow": "w", "requester": "r", "is_approval": True, "form": {}}
    return Question(**fixed, title=title, evidence=evidence, passages=found)


def test_a_request_from_an_earlier_release_stays_plain_text():
    assert of_question(question(evidence="**a**")) == Document.of(Paragraph.of("**a**"))


def test_a_first_line_with_a_link_is_kept_below_the_title():
    line = "[a.example](https://a.example/x)"
    assert of_question(question(line, title="a.example")) == parse(line)


@pytest.mark.parametrize("message", ["{{ x }}", "## Go?\n{{ x }}\nThanks"])
def test_a_message_draws_a_value_on_lines_of_its_own(message):
    assert draws(question(message, x=REPORT).passages, REPORT)


@pytest.mark.parametrize("message", ["Go? {{ x }}", "```\n{{ x }}\n```", "Go?\n{{ x | replace: '33', '34' }}"])
def test_a_message_does_not_draw_a_value_that_is_literal_or_changed(message):
    assert not draws(question(message, x=REPORT).passages, REPORT)


@pytest.mark.parametrize(
    ("text", "beside"),
    [(REPORT, ""), (f"C0ALL: {REPORT}", "C0ALL: …"), (dump_json({"to": "a", "text": REPORT}), '{"to":"a","text":"…"}')],
    ids=["alone", "channel", "json"],
)
def test_what_else_an_action_sends_can_be_shown_beside_its_report(text, beside):
    assert beside_report(action("{{ x }}", x=REPORT).model_copy(update={"text": text})) == beside


def test_anything_fills_a_slot():
    template = "{{ x }}\nBy {{ by }}{% if by %}\n{{ x }}{% endif %}"
    shown = passages.of_template(template, {"x": REPORT, "by": Pending("approver")})
    assert passages.fills(shown, passages.of_template(template, {"x": REPORT, "by": "**ann**"}))


def test_the_same_text_of_another_origin_is_not_what_was_shown():
    assert not passages.fills(passages.of_template("a {{ x }}", {"x": "*b*"}), passages.of_template("a *b*", {}))
