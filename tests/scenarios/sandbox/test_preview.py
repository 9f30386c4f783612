"""`nodgate preview`, and `policy explain` where there is no gateway yet."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from nodgate_bot.cli import app
from tests.scenarios.sandbox.company import REFUND, files_in, lay_out
from tests.support import needs
from tests.support.paths import ROOT
from tests.support.rig import workflow

SMALL = ("--reply", 'shop GET /orders/A-1 {"cents": 900}')
LARGE = ("--reply", 'shop GET /orders/A-1 {"cents": 12900}')
SIGNER = "MCowBQYDK2VwAyEA4MOinT0m/IE1osXDc0gBiUfKaQFSBcyvGpEAj0+n+c8="
NO_CHAT = {
    "slack": None,
    "wecom": None,
    "feishu": None,
    "routing": None,
    "policies": {"default": {"notify": None}, "large": None},
}


def nodgate(config, *arguments):
    """The result's `exception` is the refusal that `main` would print."""
    return CliRunner().invoke(app, [*map(str, arguments), "--config", str(config)], env={"COLUMNS": "200"})


def test_it_prints_who_is_asked_and_why_each_platforms_card_and_the_writes(tmp_path):
    config = lay_out(tmp_path)
    (tmp_path / "why.md").write_bytes("\ufeff**包装**破损\r\n".encode())

    result = nodgate(config, "preview", "refund", "order=A-1", f"reason@{tmp_path / 'why.md'}", *LARGE)

    said = result.stdout
    assert result.exit_code == 0, result.output
    assert "asked for by the key `agent`" in said
    assert "uses policy `large`: routing rule 1 matches: workflow.id: refund and steps.load" in said
    assert "Stage lead needs 1 of: Ann Lee\n" in said
    for platform in ("Slack", "WeCom", "Feishu"):
        card = said.partition(f"\nAnn Lee, privately in {platform}:\n")[2].partition("\n\n")[0]
        assert ("Refund A-1?" in card, "包装破损" in card, "Approve" in card) == (True, True, True)
    assert "POST https://api.corp.invalid/refunds (payments)" in said
    assert '"cents": 12900' in said
    assert "The members of slack-group:S0FIN are made up" in result.stderr


def test_the_caller_and_whom_it_acts_for_are_left_out_of_the_named_approvers(tmp_path):
    config = lay_out(tmp_path, policies={"default": {"approvers": ["slack-group:S0FIN", "lina"]}})
    who = ("--caller", "ann", "--on-behalf-of", "lina", "--members", "slack-group:S0FIN=ann,bob")

    result = nodgate(config, "preview", "refund", "order=A-1", *SMALL, *who, "--json")

    (gate,) = json.loads(result.stdout)["gates"]
    assert gate["stages"][0]["approvers"] == [{"name": "bob", "because": "slack-group:S0FIN"}]
    assert sorted(gate["barred"]) == ["ann", "lina"]


def test_a_read_with_no_reply_fails_and_prints_the_option_that_answers_it(tmp_path):
    result = nodgate(lay_out(tmp_path), "preview", "refund", "order=A-1")

    assert result.exit_code == 1
    assert "nobody would be asked" in result.stdout
    assert "--reply 'shop GET /orders/A-1 {}'" in result.stderr


def test_a_direct_action_is_routed_by_its_arguments_and_its_secret_is_masked(tmp_path):
    rule = {"when": "action.name: pay and action.arguments.cents > 10000", "policy": "large"}
    arguments = ("cents=12900", "code=007", "token=hunter2hunter2", "--secret", "token")

    result = nodgate(lay_out(tmp_path, routing=[rule]), "preview", "--action", "pay", *arguments)

    assert "uses policy `large`: routing rule 1 matches" in result.stdout
    assert ('"cents": 12900' in result.stdout, '"code": "007"' in result.stdout) == (True, True)
    assert "hunter2" not in result.output


def test_with_no_chat_it_skips_a_wait_passes_an_automatic_gate_and_lists_the_later_ones(tmp_path):
    steps = """
    - {name: pause, type: wait, with: {duration: 2d}}
    - {name: first, type: waitForApproval, with: {message: First, policy: auto}}
    - {name: hold, type: http, connector-id: payments, with: {method: POST, path: /holds, body: {n: 1}}}
    - {name: second, type: waitForApproval, with: {message: Second, policy: sampled}}
    - {name: third, type: waitForApproval, with: {message: Third}}
    - {name: fourth, type: waitForApproval, with: {message: Fourth, policy: routed}}
    """
    policies = NO_CHAT["policies"] | {
        "auto": {"approvers": ["ann"], "mode": "auto"},
        "sampled": {"approvers": ["bob"], "mode": "sampled", "sample": 0.0001},
        "routed": {"approvers": ["bob"]},
    }
    rule = {"when": "inputs.cents > 5", "policy": "auto", "instead_of": ["routed"]}
    config = lay_out(tmp_path, {"long": workflow(steps)}, **NO_CHAT | {"policies": policies, "routing": [rule]})

    said = nodgate(config, "preview", "long").stdout

    now, _, later = said.partition("Gates that may come later")
    assert 'Writes POST /holds (payments): 200\n    | {"n": 1}' in now
    assert "Mode auto: the policy approves by itself\n\n" in now
    assert "The request in the console:\n    | Second" in now
    assert "Gate `third` uses policy `default`" in later
    assert "gate `fourth` would refuse these inputs" in later


def test_a_teams_unsigned_workflow_is_asked_for_by_that_teams_key(tmp_path):
    config = lay_out(
        tmp_path,
        {"hr-leave": workflow("- {name: ask, type: waitForApproval, with: {message: Leave}}")},
        workflow_signers=[SIGNER],
        teams={"hr": {"workflows": ["hr-*"], "policies": ["hr"], "api_keys": ["hr-agent"]}},
        policies={"hr": {"approvers": ["bob"]}},
        api_keys={"hr-agent": {"key": "${HR_KEY}", "scopes": ["run"]}},
    )

    said = nodgate(config, "preview", "hr-leave").stdout

    assert ("the key `hr-agent`" in said, "uses policy `hr`" in said) == (True, True)
    assert "in different teams" in str(nodgate(config, "preview", "hr-leave", "--caller", "agent").exception)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("refnud",), "did you mean `refund`?"),
        (("refund", "order=A-1", "--caller", "agnet"), "did you mean `agent`?"),
        (("refund", "--reply", "shpo GET /orders/A-1 {}"), "did you mean `shop`?"),
        (("refund", "--reply", "shop GET /orders/A-1 {cents: 1}"), "body is not JSON"),
        (("refund", "--members", "slack-group:S0FIN=lina"), "give them an account in `people.lina.slack`"),
        (("refund", "--members", "slack-group:S0FINN=ann"), "did you mean `slack-group:S0FIN`?"),
        (("refund", "--replies", "replies.yaml"), "replies.yaml:2: unknown key `stauts`; did you mean `status`?"),
        (("refund", "order=A-1", "--caller", "bob"), "add them under `starters`"),
        (("refund", "--title", "Hello"), "goes with --action"),
    ],
)
def test_a_slip_is_named_with_its_fix(tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "replies.yaml").write_text("- connector: shop\n  stauts: 404\n")

    result = nodgate(lay_out(tmp_path), "preview", *arguments)

    assert result.exit_code != 0
    assert said in f"{result.exception}{result.output}"


def test_the_page_draws_each_platforms_card_from_the_one_file_and_keeps_inputs_as_text(tmp_path):
    path = tmp_path / "cards.html"
    markup = "</script><img src=x onerror=alert(1)>"
    with_receipt = REFUND.replace("markdown: Done", 'markdown: Done\n      files: ["${{ inputs.receipt }}"]')
    without_files = ', "wecom-chat:news"|, "connector:bot"|, "connector:hook"'
    config = lay_out(tmp_path, {"refund": re.sub(without_files, "", with_receipt)})
    inputs = ("order=A-1", f"reason={markup}", f"receipt@{ROOT / 'examples/report/orders.png'}")
    result = nodgate(config, "preview", "refund", *inputs, *SMALL, "--html", path)
    assert result.exit_code == 0, result.output
    problems, requests = [], []

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.chromium(), args=["--disable-background-networking"])
        page = browser.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        for frame in (".window:not(.feishu)", ".phone", ".feishu"):
            expect(page.locator(frame).get_by_role("button", name="Approve").first).to_be_visible(timeout=30_000)
            expect(page.locator(f"{frame} img.picture").first).not_to_have_js_property("naturalWidth", 0)
        expect(page.locator(".window")).to_contain_text(["onerror=alert(1)"] * 2)
        expect(page.locator("img[src=x], a[href^=http]")).to_have_count(0)
        browser.close()

    assert problems == []
    assert [address for address in requests if not address.startswith("data:")] == [path.as_uri()]


def test_policy_explain_leaves_no_database_and_no_key(tmp_path):
    unused = dict.fromkeys(("database", "console", "api_keys", "connectors", "receivers"))
    people = {"ann": {"oidc": None}}
    gate = workflow("- {name: ask, type: waitForApproval, with: {message: Go}}")
    config = lay_out(tmp_path, {"refund": gate}, **NO_CHAT, **unused, people=people)
    before = files_in(tmp_path)

    result = nodgate(config, "policy", "explain", "refund")

    assert "Stage 1 needs 1 of: Ann Lee, 李娜" in result.stdout
    assert files_in(tmp_path) == before


async def test_policy_explain_makes_no_tables_in_a_database_that_is_still_empty(rig):
    rig.write_config()

    code, said, _ = await rig.cli("policy", "explain", "report")

    assert (code, "Stage 1 needs 1 of: ann, bob, lina" in said) == (0, True)
    assert "run `nodgate serve` first" in (await rig.cli("policy", "stats"))[2]


def test_a_chinese_path_is_listed_as_letters_and_its_printed_option_answers_it(tmp_path):
    config = lay_out(tmp_path)
    order = "order=沪 杭\u3000线"
    call = "GET /orders/沪%20杭%E3%80%80线"

    unanswered = nodgate(config, "preview", "refund", order)
    answered = nodgate(config, "preview", "refund", order, "--reply", f'shop {call} {{"cents": 900}}')

    assert f"404 to {call}. Give its reply with --reply 'shop {call} {{}}'" in unanswered.stderr
    assert f"Reads {call} (shop): 200" in answered.stdout
