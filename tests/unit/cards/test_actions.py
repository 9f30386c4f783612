"""An action in plain words and labelled fields, which hide nothing and cannot be forged."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.card_parts import abridged
from nodgate_bot.words import Words
from tests.unit.cards.kit import call, report, text_of

ENGLISH = Words("en", None)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def words_for(action):
    return text_of(action).actions[0]


def fields(body, **more):
    return [(each.label, each.value) for each in words_for(call(body, **more)).arguments]


@pytest.mark.parametrize(
    ("action", "headline"),
    [
        (call({}, path="/refunds"), "Sends to bank › refunds"),
        (call(method="DELETE", path="/orders/17"), "Deletes bank › orders › 17"),
        (call("not JSON", method="DELETE", path="/orders/17"), "Deletes bank › orders › 17"),
        (call(method="PUT", path="/users/%E6%9D%8E/a%2Fb"), 'Changes bank › users › 李 › "a/b"'),
        (call(connector=None, where="https://pay.example:8443/v1?to=x"), "Sends to pay.example:8443 › v1"),
        (call(connector=None, where="⟦host⟧/v1"), "Sends to ⟦host⟧ › v1"),
        (call(method="RUN", connector=None, where="workflow ship"), "Starts the workflow ship"),
        (call({}, method="CALL", connector=None, where="refund"), "Runs refund"),
        (report("Hello"), "Posts to the Slack channel C0ALL"),
    ],
)
def test_a_headline_says_what_is_done_and_to_what(action, headline):
    assert words_for(action).headline == headline


def test_values_in_a_query_and_a_form_are_fields():
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    shown = fields("to=Li+Na&to=%E6%9D%8E&memo=", path="/pay?force=1", headers=form)
    assert shown == [("force", "1"), ("to", "Li Na"), ("to", "李"), ("memo", '""')]


def test_the_method_the_address_the_headers_and_the_exact_body_are_details():
    action = words_for(call('{"a":1.50}', headers={"X-Desk": "north"}, undo="compensated", undo_by="DELETE /pay/1"))
    assert [each.value for each in action.details] == [
        "POST https://bank.example/…/pay (bank)",
        "north",
        "DELETE /pay/1",
        '{"a":1.50}',
    ]
    assert action.lines == [
        "Sends to bank › pay",
        "· X-Desk (header): north",
        "· a: 1.50",
        "Undone if a later step fails",
    ]


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        ("X-Account", "payroll", True),
        ("X-HTTP-Method-Override", "DELETE", True),
        ("Content-Type", "application/json-patch+json", True),
        ("Accept", "application/json; account=payroll", True),
        ("content-type", "application/json; charset=UTF-8", False),
        ("Content-Type", "⟦type of the body⟧", False),
        ("Accept", "application/vnd.github+json", False),
        ("User-Agent", "shop/1.2", False),
    ],
)
def test_a_header_is_a_field_unless_it_is_boilerplate(name, value, is_shown):
    assert fields("", headers={name: value}) == [(f"{name} (header)", value)] * is_shown


def test_a_name_in_the_body_cannot_pass_for_a_header():
    assert fields({"X-Account (header)": "petty cash"}) == [('"X-Account (header)"', "petty cash")]


@pytest.mark.parametrize("content", ["@all", "touser"])
def test_a_recipient_is_shown_though_the_message_has_the_same_words(content):
    body = {"touser": "@all", "markdown": {"content": content}}
    assert fields(body, passages=report(content).passages)[0] == ("touser", "@all")


def test_the_facts_say_whom_it_notifies_what_it_costs_and_that_it_cannot_be_undone():
    action = call(mentions=("!channel", "Ann"), cost="¥129\nNo cost", undo="irreversible")
    assert words_for(action).facts == ["Notifies everyone, Ann", "Cost: ¥129 No cost", "⚠ Cannot be undone"]


def test_different_values_never_look_the_same():
    values = [5, "5", '"5"', " 5", 5.0, "", '""', None, "null", True, "true", [], "[]", {}, "{}", [5], ["5"], [[5]]]
    values += [{"#1": 5}, [{"b": 5}], {"#1": {"b": 5}}, {"b": 5}, "a b", "a  b", "a\tb", "a b\n"]
    bodies = [{"a": value} for value in values] + [{"a › b": 5}]
    assert len({tuple(fields(body)) for body in bodies}) == len(bodies)


def test_a_name_that_comes_twice_and_a_number_too_long_for_a_float_are_shown_as_they_are_sent():
    body = '{"cents": 1, "cents": 12345678901234567890.10}'
    assert fields(body) == [("cents", "1"), ("cents", "12345678901234567890.10")]


def test_neither_a_value_nor_a_name_can_pass_for_another_field_or_a_fact():
    lines = words_for(call({"memo": "hi\ncents: 1\nCost: 0", "x\ncents": 2, "cents": 900})).lines
    assert [line for line in lines if line.startswith(("· cents", "cents", "Cost"))] == ["· cents: 900"]


@pytest.mark.parametrize(
    "action", [call('{"by": "\\u27e6approver\\u27e7"}'), call(path="/%E2%9F%A6id%E2%9F%A7?by=%E2%9F%A6x%E2%9F%A7")]
)
def test_no_slot_is_born_from_an_escape(action):
    assert "⟦" not in "".join(words_for(action).lines)


def test_a_slot_outside_quotation_marks_is_a_field_too():
    assert fields('{"id": ⟦charge.id⟧}') == [("id", "⟦charge.id⟧")]


@pytest.mark.parametrize("body", [[1, 2], {f"n{number}": number for number in range(41)}, {"n" * 200: 1}, 5])
def test_a_body_that_fields_would_not_make_clearer_is_whole_in_a_block(body):
    assert words_for(call(body)).arguments == [Argument("Content", json.dumps(body), is_block=True)]


def test_a_command_is_a_block_in_a_shell_s_quoting_and_its_files_digests_are_details():
    digest = f"sha256:{'ab' * 32}"
    arguments = {"command": ["rm", "-r", "old logs"], "folder": "/srv", "host": "ci"}
    arguments["files"] = {"old logs": f"{digest}, a folder of 2 files"}
    action = words_for(call(arguments, method="CALL", where="exec", connector=None))
    assert action.headline == "Runs a command"
    assert action.arguments == [
        Argument("Command", "rm -r 'old logs'", is_block=True),
        Argument("In the folder", "/srv"),
        Argument("On the machine", "ci"),
        Argument("File old logs", "will not run if this changes, a folder of 2 files"),
    ]
    assert digest in action.details[-1].value


def test_a_long_plan_keeps_its_head_and_its_tail_and_counts_the_lines_between():
    cut = abridged("".join(f"line {number}\n" for number in range(1, 2001)), 4, 1000, ENGLISH)
    assert (cut.head, cut.gap, cut.tail) == ("line 1\nline 2\n", "⋯ 1,996 lines between ⋯", "line 1999\nline 2000\n")


def test_one_long_line_keeps_both_ends():
    cut = abridged(f"echo {'a' * 100}; rm x", 4, 20, ENGLISH)
    assert (cut.head, cut.gap, cut.tail) == ("echo aaaaa", "⋯ 91 characters between ⋯", "aaaa; rm x")


@quick
@given(st.text("a字\n\r ", max_size=80), st.integers(1, 8), st.integers(2, 40))
def test_abridging_loses_and_repeats_nothing(text, lines, characters):
    cut = abridged(text, lines, characters, ENGLISH)
    assert cut.head + cut.middle + cut.tail == text
    assert bool(cut.gap) == bool(cut.middle)
