"""Faults in a rules file name their line, and doubt never allows."""

import pytest

from nodgate_engine.workflow.document import BadFile
from tests.scenarios.mcp.kit import rules_of

SCHEMAS = {"send": {"properties": {"to": {}, "token": {}}}}


def rules(folder, *lines):
    return rules_of(folder, "\ufeffname: 邮件\r\nrules:\r\n" + "".join(f"- {{{line}}}\r\n" for line in lines))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("then: ask, secrets: [token]", "did you mean `secret`"),
        ("then: permit", "'allow', 'deny' or 'ask'"),
        ("then: deny, when: 'to: x'", "write `arguments.to`"),
        ("then: deny, when: 'arguments.to: (x'", "`when`"),
        ("then: allow, policy: finance", "needs `then: ask`"),
        ("then: ask, secret: to, editable: to", "could not see it"),
        ("then: ask, secret: tokn", "did you mean `token`"),
        ("then: deny, when: 'arguments.too: x'", "did you mean `to`"),
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, rule, words):
    with pytest.raises(BadFile, match=f"rules.yml:3: .*{words}"):
        rules(tmp_path, f"tool: send, {rule}").check_against(SCHEMAS)


def test_a_name_with_a_space_is_refused_in_words(tmp_path):
    with pytest.raises(BadFile, match=r"rules\.yml:1: .*no spaces"):
        rules_of(tmp_path, "name: my shop\n")


def test_a_tool_that_the_server_lacks_is_a_warning(tmp_path):
    (warning,) = rules(tmp_path, "tool: sned, then: deny").check_against(SCHEMAS)
    assert "did you mean `send`" in str(warning)


def test_one_good_item_does_not_allow_a_whole_list(tmp_path):
    loaded = rules(tmp_path, "tool: send, then: allow, when: 'arguments.to: *@ours.example'")
    assert loaded.choose("send", {"to": "a@ours.example"}).then == "allow"
    assert loaded.choose("send", {"to": ["a@ours.example", "b@theirs.example"]}).then == "ask"


def test_a_condition_that_cannot_be_evaluated_denies(tmp_path):
    loaded = rules(tmp_path, "tool: send, then: ask, when: '${{ arguments.to }}'", "tool: send, then: allow")
    assert loaded.choose("send", {"to": 7}).then == "deny"


@pytest.mark.parametrize("rule", ["then: allow, when: arguments.n <= 500", "then: deny, when: arguments.n > 500"])
@pytest.mark.parametrize("odd", [" 20_000", "", None, {"value": 20000}])
def test_an_amount_that_is_no_number_slips_past_no_rule(tmp_path, rule, odd):
    loaded = rules(tmp_path, f"tool: pay, {rule}", "tool: pay, then: allow")
    assert [loaded.choose("pay", {"n": each}).then for each in (odd, 500)] == ["deny", "allow"]


def test_a_secret_holds_for_every_rule_of_its_tool(tmp_path):
    loaded = rules(tmp_path, "tool: send, then: ask", "tool: '*', then: ask, secret: token")
    assert loaded.secrets("send") == {"token"}
