"""manifest.yml asks Slack for every scope that the gateway needs, and for no other."""

import pytest
from ruamel.yaml import YAML
from yarl import URL

from nodgate_bot.doctor import diagnose
from nodgate_bot.platforms.slack.init import slack_manifest
from tests.support.paths import ROOT

MANIFEST = YAML(typ="safe").load(ROOT / "manifest.yml")
SCOPES = MANIFEST["oauth_config"]["scopes"]["bot"]
OPTIONAL = ("users:read.email", "channels:read", "groups:read")
(COMMAND,) = MANIFEST["features"]["slash_commands"]


async def use_every_feature(rig, scopes):
    """A long report for a user group, sent to each kind of conversation, with the reply to each card's post lost."""
    slack = rig.slack
    slack.scopes = set(scopes)
    slack.groups["S0LEADS"] = ["U0ANN"]
    slack.add_channel("C0SECRET", "secret").private = True
    places = ("C0OPS", "C0SECRET", "U0BOB")
    policy = {"approvers": ["bob", "slack-group:S0LEADS"], "notify": ["slack:C0OPS", "slack:C0SECRET", "slack:U0BOB"]}
    await rig.start(policies={"default": policy})
    slack.faults.add("chat.postMessage", "lose-reply", times=len(places))
    await rig.run("report", draft="A long line of evidence.\n" * 4000)
    await rig.pass_time(30)
    return places


def refused_scopes(slack):
    results = [call.result for call in slack.calls if isinstance(call.result, dict)]
    return {result["needed"] for result in results if result.get("error") == "missing_scope"}


async def test_the_main_job_runs_with_exactly_the_listed_scopes(lite):
    lite.slack.scopes = set(SCOPES)
    await lite.start()
    run = await lite.run("report")
    card = await lite.slack_card()

    await lite.slack.open_home("U0ANN")
    await lite.slack.until(lambda: lite.slack.homes.get("U0ANN"))
    assert (await lite.slack.command("U0ANN", COMMAND["command"])).ok
    await lite.slack.tap("U0ANN", card, "respond")
    await lite.slack.submit("U0ANN", {"approved": "true", "notes": "Checked"})

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert len(lite.wecom.group()) == 1
    assert "Approved · sent" in card.visible_text
    assert refused_scopes(lite.slack) == set()


async def test_the_listed_scopes_also_cover_groups_uploads_and_lost_posts(lite):
    places = await use_every_feature(lite, SCOPES)

    assert refused_scopes(lite.slack) == set()
    assert [len(lite.slack.messages(place)) for place in places] == [1, 1, 1]
    assert len(lite.slack.files) == len(places)


@pytest.mark.parametrize("scope", [scope for scope in SCOPES if scope not in ("commands", *OPTIONAL)])
async def test_each_scope_is_needed_by_a_call_that_we_make(lite, scope):
    await use_every_feature(lite, set(SCOPES) - {scope})

    assert refused_scopes(lite.slack) == {scope}


async def test_approving_needs_none_of_the_optional_scopes(lite):
    await use_every_feature(lite, set(SCOPES) - set(OPTIONAL))

    assert refused_scopes(lite.slack) == set()


@pytest.mark.parametrize("scope", OPTIONAL)
async def test_doctor_says_what_a_missing_optional_scope_costs(lite, scope):
    lite.slack.scopes = set(SCOPES) - {scope}

    report = await diagnose(lite.write_config(), lite.clock, None, lambda finding: None)

    (finding,) = (each for each in report.findings if each.check == "slack.scopes")
    assert finding.level == "warning"
    assert finding.detail.startswith(f"the token lacks {scope}, so ")


async def test_the_slash_command_needs_its_scope(lite):
    lite.slack.scopes = set(SCOPES) - {"commands"}

    with pytest.raises(LookupError):
        await lite.slack.command("U0ANN", COMMAND["command"])


async def test_the_three_addresses_are_one_that_passes_slacks_check(lite):
    settings = MANIFEST["settings"]
    (address,) = {COMMAND["url"], *(settings[part]["request_url"] for part in ("interactivity", "event_subscriptions"))}
    await lite.start()
    lite.slack.request_url = lite.url + URL(address).path

    assert await lite.slack.verify_url()


def test_the_file_is_what_init_prints_for_the_example_address():
    assert (ROOT / "manifest.yml").read_text(encoding="utf-8") == slack_manifest("https://gate.example.com")
