"""What `nodgate check` says about teams: the cause, and the fix."""

from fnmatch import fnmatchcase
from itertools import product

import pytest

from nodgate_bot.config.team_checks import can_match_same
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.teams.hr import GATE, with_team, write
from tests.support.rig import workflow

RULE = {"when": "workflow.id: x", "policy": "big", "instead_of": ["hr"]}
FAULTS = {
    "the team `hr` lists the policy `hr` too; keep it in one": {"teams": {"pay": {"policies": ["hr"]}}},
    "the team `hr` lists the key `cat` too": {"teams": {"pay": {"api_keys": ["cat"]}}},
    "could match both `*-raise` and `hr-*` of the team `hr`; narrow one": {
        "teams": {"pay": {"workflows": ["*-raise"]}}
    },
    "there is no connector `hriss`; did you mean `hris`?": {"teams": {"hr": {"connectors": ["hriss"]}}},
    "there is no person `lena`; did you mean `lina`?": {"teams": {"hr": {"roles": {"auditor": ["lena"]}}}},
    "all teams share `slack:app`; take it out": {"teams": {"hr": {"connectors": ["slack:app"]}}},
    "put `default` first": {"teams": {"hr": {"policies": ["hr", "default"]}}},
    "nobody has the role in `role:admin`; add it to `teams.hr.roles`": {
        "policies": {"hr": {"approvers": ["role:admin"]}}
    },
    "the policy `hr` is in the team `hr`, and this is in no team": {"api_keys": {"agent": {"default_policy": "hr"}}},
    "the connector `group` is in no team, and this is in the team `hr`": {
        "policies": {"hr": {"notify": ["connector:group"]}}
    },
    "and this is in no team; list both under one team": {
        "routing": [RULE],
        "policies": {"big": {"approvers": ["ann"]}},
    },
}
ADVICE = {
    "`pay` has no policy, so nothing in it can be approved": {"teams": {"pay": {}}},
    "`hr_*` matches no workflow": {"teams": {"hr": {"workflows": ["hr-*", "hr_*"]}}},
    "the role `operater` gives nothing": {"teams": {"hr": {"roles": {"operater": ["bob"]}}}},
    "`*` does not open a team's workflows, such as `hr-raise`": {"starters": {"*": ["bob"]}},
    "`cat` can decide nothing, as its person approves in the team `hr`": {"teams": {"hr": {"api_keys": []}}},
}
FOREIGN = {
    "the connector `other`": GATE + write("other"),
    "the connector `group`": GATE + "- {name: tell, type: chat.send, with: {to: ['connector:group'], markdown: Hi}}\n",
    "the policy `big`": GATE.replace("with: {", "with: {policy: big, "),
    "the workflow `report`": GATE + "- {name: child, type: workflow.execute, with: {workflow-id: report}}\n",
}


async def check(rig, steps=None, **changes):
    rig.write_workflows(**{"hr-raise": workflow(steps or GATE + write())})
    result = await nodgate(rig, "check", "--config", rig.write_config(**with_team(rig, **changes)))
    return result.exit_code, f"{result.stdout}{result.exception if result.exit_code else ''}"


@pytest.fixture
def files(lite):
    lite.url = ""
    return lite


async def test_a_sound_team_draws_no_word(files):
    assert await check(files) == (0, "")


@pytest.mark.parametrize("said", FAULTS)
async def test_a_fault_in_teams_refuses_the_file(files, said):
    code, text = await check(files, **FAULTS[said])

    assert (code, said in text) == (1, True), text


@pytest.mark.parametrize("said", ADVICE)
async def test_what_will_surprise_is_a_warning(files, said):
    code, text = await check(files, **ADVICE[said])

    assert (code, said in text) == (0, True), text


@pytest.mark.parametrize("named", FOREIGN)
async def test_a_workflow_that_names_what_is_another_teams_does_not_load(files, named):
    code, text = await check(files, FOREIGN[named], policies={"big": {"approvers": ["ann"]}})

    assert (code, f"{named} is not in this workflow's team" in text) == (1, True), text


async def test_a_hint_names_nothing_of_another_teams(files):
    code, text = await check(files, GATE + write("othre"))

    assert (code, "`othre`; add it under `connectors`" in text) == (1, True), text


def test_two_patterns_overlap_exactly_when_some_id_fits_both():
    patterns = ["".join(each) for size in (1, 2, 3) for each in product(["a", "b", "*", "?"], repeat=size)] + ["[!a]b"]
    ids = ["".join(each) for size in range(1, 6) for each in product("ab", repeat=size)]
    fitting = {pattern: {each for each in ids if fnmatchcase(each, pattern)} for pattern in patterns}

    wrong = [(a, b) for a, b in product(patterns, repeat=2) if can_match_same(a, b) != bool(fitting[a] & fitting[b])]

    assert wrong == []
