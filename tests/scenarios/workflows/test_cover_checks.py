"""`nodgate check --config` names a write that its connector would refuse, across workflows, with the fix."""

import pytest
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.config import load_config
from nodgate_bot.config.loading import surroundings
from nodgate_engine.workflow.catalog import load_folder, reload_folder
from tests.scenarios.workflows.kit import step
from tests.support.flows import flow, post

ASKS = 'message: "Go ahead?\\nIt is urgent."'
GATE = f"type: waitForApproval, with: {{{ASKS}}}"
REVIEW = f"- {{name: review, {GATE}}}"
ACT = post("act")


def call(workflow):
    return step("call", "workflow.execute", f'with: {{workflow-id: "{workflow}"}}')


def notice(text="Started", channel="C0OPS"):
    return step("tell", "slack2.sendMessage", f'with: {{channel: "{channel}", text: "{text}"}}')


@pytest.fixture
def check(lite):
    """The exit code and the lines of `nodgate check --config`, where no connector takes unapproved writes."""

    def run(*files, config=None, **workflows):
        lite.write_workflows(**workflows)
        lite.write_config(connectors={"other": {"unapproved_writes": None}})
        paths = [str(lite.folder / "workflows" / name) for name in files]
        done = CliRunner().invoke(app, ["check", *paths, "--config", str(lite.write_config(**config or {}))])
        return done.exit_code, [line.rpartition("/workflows/")[2] for line in done.stdout.splitlines()]

    return run


def test_the_command_names_the_place_and_the_setting_that_lets_it_load(check):
    code, (line,) = check(test=flow(ACT, REVIEW))

    assert code == 1
    assert line.startswith("test.yaml:5: no gate covers the write `act`; put a gate before it, or")
    assert "`connectors.other.unapproved_writes: true`" in line
    assert check(config={"connectors": {"other": {"unapproved_writes": True}}}) == (0, [])


def test_the_fallback_that_all_steps_share_serves_the_gate_too(check):
    shared = f"settings: {{on-failure: {{fallback: [{ACT[2:]}]}}}}"
    code, (line,) = check(test=flow(step("look", "console"), top=shared))

    assert (code, line.startswith("test.yaml:3: no gate covers")) == (1, True)


@pytest.mark.parametrize("files", [(), ("child.yaml", "parent.yaml")])
def test_a_parents_gate_covers_its_child_and_a_parent_with_none_is_at_fault(check, files):
    assert check(*files, child=flow(ACT), middle=flow(call("child")), parent=flow(REVIEW, call("middle"))) == (0, [])

    code, (line,) = check(*files, parent=flow(call("middle")), other=flow(REVIEW, call("middle")))
    assert (code, line.startswith("parent.yaml:5: no gate covers the write `call > call > act`")) == (1, True)


def test_a_child_stays_usable_while_its_parents_file_is_broken(lite):
    lite.write_workflows(child=flow(ACT), parent=flow(REVIEW, call("child")))
    config = load_config(lite.write_config(connectors={"other": {"unapproved_writes": None}}))
    before = load_folder(config.workflows, surroundings(config))
    lite.write_workflows(parent="steps: [")

    after = reload_folder(config.workflows, surroundings(config), before)
    assert (after["child"], after["parent"].definition) == (before["child"], before["parent"].definition)
    assert after["child"].definition


def test_a_child_that_only_a_template_may_name_is_still_pointed_out(check):
    code, (line,) = check(child=flow(ACT), parent=flow(REVIEW, call("{{ metadata.which }}")))

    assert (code, line.startswith("child.yaml:5: warning: no gate covers")) == (0, True)


@pytest.mark.parametrize(("routed_to", "code"), [("money", 0), ("default", 1)])
def test_only_a_routing_rule_that_leads_to_the_connectors_policy_helps(check, routed_to, code):
    config = {
        "connectors": {"other": {"requires_policy": "money"}},
        "policies": {"money": {"approvers": ["bob"]}},
        "routing": [{"when": "workflow.id: test", "policy": routed_to}],
    }

    assert check(test=flow(REVIEW, ACT), config=config)[0] == code


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ([notice("{{ inputs.text }}")], "inputs.text"),
        ([notice(channel="{{ metadata.to }}")], "metadata.to"),
        ([notice("{% assign all = inputs %}{{ all | json }}")], "inputs"),
        ([step("a", "data.set", 'with: {b: "{{ inputs.text }}"}'), notice("{{ variables.b }}")], "variables.b"),
        ([step("a", "console", 'with: {message: "{{ inputs.text }}"}'), notice("{{ steps | json }}")], "steps"),
        (
            [step("a", "http", 'connector-id: other, with: {path: "/{{ inputs.id }}"}'), notice("{{ steps.a.error }}")],
            "steps.a.error",
        ),
        ([notice("{{ foreach.item }}")[:-1] + ', foreach: "{{ inputs.list }}"}'], "foreach.item"),
        ([step("a", "console", f"on-failure: {{fallback: [{notice('{{ error.message }}')[2:]}]}}")], "error.message"),
    ],
)
def test_a_notice_before_a_gate_cannot_hold_the_callers_values_unless_the_admin_allows_it(check, steps, path):
    code, lines = check(test=flow(*steps, REVIEW))

    assert code == 1
    assert f"the caller chooses its `{path}`" in lines[-1]
    assert "`slack.unapproved_writes: true`" in lines[-1]
    assert check(config={"slack": {"unapproved_writes": True}})[0] == 0


def test_a_notice_of_the_authors_own_words_needs_no_gate(check):
    own = step("a", "data.set", 'with: {team: "{{ consts.team }}"}')
    text = "{{ variables.team }} {{ foreach.item }}: {{ execution.url }}"

    assert check(test=flow(own, notice(text)[:-1] + ", foreach: [a, b]}", top="consts: {team: ops}")) == (0, [])
