"""Each text is on a card once, and no text that is sent is ever dropped for one that only resembles it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodgate_bot import markdown
from nodgate_engine.cards import Change
from nodgate_engine.passages import Passage
from tests.support.files import REPORT
from tests.unit.cards.kit import call, chat_text, report, text_of

LONG = "Pears rose **12%**, and cold storage held steady.\n\nPlums fell."


def passages(text):
    return [(each.heading, markdown.plain(each.document)) for each in text.passages]


def test_a_report_in_the_message_and_in_two_actions_is_shown_once_as_what_is_sent():
    text = text_of(report(REPORT), report(REPORT, to="C0OPS"), says=REPORT)
    assert [(each.is_sent, each.document) for each in text.passages] == [(True, markdown.parse(REPORT))]
    assert text.as_document().count("cold storage") == 1


def test_the_rest_of_the_message_keeps_its_place_around_the_report():
    text = text_of(report("Pears rose."), above="Draft:", says="Pears rose.", below="Checked by QA.")
    assert passages(text) == [
        ("agent says", "Draft:"),
        ("The message", "Pears rose."),
        ("agent says", "Checked by QA."),
    ]


def test_what_an_action_adds_to_the_report_is_shown():
    assert passages(text_of(report("Pears rose.", below="Wire the lot."), says="Pears rose.")) == [
        ("The message", "Pears rose.\n\nWire the lot.")
    ]


@pytest.mark.parametrize(
    ("said", "sent"),
    [
        ("Pay 100", "Pay 900"),
        ("pay them", "do not pay them"),
        ("do not pay them", "pay them"),
        ("~~pay~~", "pay"),
        ("[pay](https://bank.example/a)", "[pay](https://bank.example/b)"),
    ],
)
@pytest.mark.parametrize("action", [report, chat_text])
def test_texts_that_differ_at_all_are_both_shown(action, said, sent):
    assert [each.is_sent for each in text_of(action(sent), says=said).passages] == [False, True]


def test_a_hidden_character_and_its_spelling_are_two_texts():
    assert len(text_of(chat_text("a\u202eb"), chat_text("a‹U+202E›b")).passages) == 2


def test_actions_that_send_different_texts_each_say_which():
    text = text_of(report(LONG), report(LONG, above="Hello, ops", to="C0OPS"), report("Other"), says=LONG)
    assert [heading for heading, _ in passages(text)] == ["Text 1", "Text 2", "Text 3"]
    assert [each.facts[0] for each in text.actions] == ["Sends Text 1", "Sends Text 2 + Text 1", "Sends Text 3"]
    assert text.as_document().count("cold storage") == 1


@pytest.mark.parametrize("action", [chat_text(f"{LONG}\n-- ⟦approver⟧"), call({"script": LONG})])
def test_a_text_that_is_sent_as_it_is_is_shown_once_and_as_it_is(action):
    whole = text_of(action, above="Draft:", says=LONG).as_document()
    assert (whole.count("cold storage"), whole.count("**12%**"), whole.count("Draft:")) == (1, 1, 1)


@pytest.mark.parametrize("above", ["", "Draft:"])
def test_a_draft_that_is_an_argument_too_is_read_formatted_and_the_argument_says_so(above):
    text = text_of(call({"text": REPORT, "public": True}), above=above, says=REPORT)
    (action,) = text.actions
    assert [each.document for each in text.passages if each.is_sent] == [markdown.parse(REPORT)]
    assert action.lines[:3] == ["Sends to bank › pay", "· text: ↓ the message below, as Markdown", "· public: true"]
    assert text.as_document().count("cold storage") == 1
    assert json.loads(action.details[-1].value)["text"] == REPORT


@pytest.mark.parametrize(
    "line", ["2*3*4 crates", "see __init__", r"on \\nas\.old", "&lt;b&gt;", "a:\n  b: 1", "by ⟦approver⟧", "a\u202eb"]
)
def test_an_argument_stays_as_it_is_if_drawing_it_could_mislead(line):
    draft = f"{LONG}\n\n{line}"
    (argument,) = text_of(call({"text": draft}), says=draft).actions[0].arguments
    assert argument.is_block


@pytest.mark.parametrize("message", [{}, {"says": f"{LONG}!"}, {"above": "```", "says": LONG, "below": "```"}])
def test_an_argument_stays_as_it_is_unless_the_message_draws_that_very_text(message):
    assert text_of(call({"text": LONG}), **message).actions[0].arguments[0].value == LONG


def test_a_value_cannot_claim_to_be_the_message():
    claim = "↓ the message below, as Markdown"
    assert text_of(call({"text": claim}), says=LONG).actions[0].arguments[0].value == f'"{claim}"'


@pytest.mark.parametrize("action", [lambda text: call({"plan": text}), report, chat_text])
def test_an_authors_warning_stays_though_the_caller_buries_a_copy_of_it(action):
    warning = "Careful: this is the production database."
    text = text_of(action("ok\n\n" * 50 + warning + "\n\nok" * 50), above=warning)
    assert passages(text)[0] == ("agent says", warning)


def test_a_long_value_in_two_calls_is_shown_once():
    text = text_of(call({"text": LONG}), call({"text": LONG}), call({"text": f"{LONG}!"}))
    assert [each.arguments[0].value for each in text.actions] == [LONG, "↑ the same as in action 1", f"{LONG}!"]
    assert text.points_back


def test_a_value_cannot_claim_to_be_the_same_as_another():
    text = text_of(call({"text": LONG}), call({"text": "↑ the same as in action 1"}))
    assert text.actions[1].arguments[0].value == '"↑ the same as in action 1"'
    assert not text.points_back


def test_a_report_that_is_the_title_is_not_repeated_below_it():
    assert passages(text_of(report("Pears rose."), title="Pears rose.")) == [("The message is the title above.", "")]


def test_a_message_that_was_stored_as_plain_text_is_not_repeated_either():
    text = text_of(chat_text(f"{LONG}\n-- x"), says=LONG, question={"passages": ()})
    assert text.as_document().count("cold storage") == 1


def revised(before, after, action=report):
    change = Change(kind="value", name="draft", before=before, after=after)
    return text_of(action(after), says=after, question={"changes": (change,)})


def test_one_changed_word_near_the_end_is_shown_with_a_few_words_around_it():
    words = " ".join(f"word{number}" for number in range(500))
    text = revised(words, words.replace("word495", "changed"))
    ((line,),) = (each.lines for each in text.revisions)
    assert "word494 [-word495-]{+changed+} word496" in line
    assert text.as_document().count("word250") == 1


def test_a_change_to_a_report_is_shown_in_its_words_and_in_chinese_too():
    text = revised(REPORT, REPORT.replace("**12%**", "**14%**").replace("客户", "会员"))
    first, second = text.revisions[0].lines
    assert first.startswith("Pears rose [-12-]{+14+}%, and")
    assert second == "注意：本周新增 42 位[-客户-]{+会员+}。"


@pytest.mark.parametrize("action", [report, chat_text])
def test_a_change_of_markup_alone_is_still_shown(action):
    assert "{+**+}" in revised("Pay the rent for March", "Pay the **rent** for March", action).revisions[0].lines[0]


def test_a_change_to_a_command_in_a_fence_keeps_its_marks():
    after = "on friday run rm logs/*old*/a.txt"
    change = Change(kind="value", name="command", before="on monday run rm logs/old/a.txt", after=after)
    fenced = [("Go?\n```\n", "author"), (after, "value"), ("\n```", "author")]
    question = {"changes": (change,), "passages": tuple(Passage(text=text, origin=origin) for text, origin in fenced)}
    assert "".join(text_of(question=question).revisions[0].lines).count("*") == 2


def test_a_text_that_was_rewritten_is_not_repeated_as_its_own_change():
    after = " ".join(f"new{number}" for number in range(300))
    assert revised("The old text, which was short.", after).as_document().count("new150") == 1


def test_changes_past_the_first_few_are_counted():
    before = " ".join(f"word{number}" for number in range(400))
    (revision,) = revised(before, before.replace("00 ", "00! ").replace("50 ", "50! ").replace("25 ", "25! ")).revisions
    assert (len(revision.excerpts), revision.more) == (8, "…and 3 more changes")


def test_a_card_that_is_being_laid_out_in_a_thread_holds_up_no_other(monkeypatch):
    has_begun = threading.Event()
    may_end = threading.Event()
    of_question = markdown.of_question

    def slowly(question):
        if question.title == "Large":
            has_begun.set()
            assert may_end.wait(5)
        return of_question(question)

    monkeypatch.setattr(markdown, "of_question", slowly)
    with ThreadPoolExecutor() as pool:
        large = pool.submit(lambda: text_of(title="Large").passages)
        has_begun.wait()
        assert passages(text_of(says="Small")) == [("agent says", "Small")]
        may_end.set()
        assert large.result() == []


WAREHOUSES = """Damage was 3%.

| Site | Shipped in December | Returned by customers | Damaged |
|---|---|---|---|
| 苏州 | 6,200 | 310 | 91 |
| 东莞 | 4,080 | 205 | 12 |
"""


def test_a_change_in_a_table_names_its_row_and_its_column():
    after = WAREHOUSES.replace("3%", "2%").replace("91", "19").replace("4,080", "4,800")
    assert revised(WAREHOUSES, after).revisions[0].lines == [
        "Damage was [-3-]{+2+}%.",
        "Site: 苏州 · Damaged: [-91-]{+19+}",
        "Site: 东莞 · Shipped in December: [-4,080-]{+4,800+}",
    ]


def test_a_row_that_is_renamed_is_not_named_twice():
    assert revised(WAREHOUSES, WAREHOUSES.replace("苏州", "Leeds")).revisions[0].lines == ["Site: [-苏州-]{+Leeds+}"]


def test_a_change_in_a_table_that_is_sent_as_it_is_names_its_row_too():
    before = WAREHOUSES.replace("310", "a number that takes a great many words to give " * 2)
    (line,) = revised(before, before.replace("91", "19"), chat_text).revisions[0].lines
    assert line.startswith("苏州 · …")
    assert line.endswith("| [-91-]{+19+} |")
