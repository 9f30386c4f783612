"""One person at a time has a case."""

import asyncio

import pytest

from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import give, obeyed, open_cases, rest, the_case
from tests.scenarios.operators.kit import page, read, take
from tests.support.flows import flow, post, written

HOLD = "on-failure: {hold: true}"


async def held(rig):
    rig.other.answer("/act", 422)
    await rig.start(flow(post("act", extra=HOLD)), people={"cat": {"roles": ["operator"]}})
    await rig.run()
    return await the_case(rig)


async def test_of_several_who_take_it_at_once_one_gets_it(rig):
    case = await held(rig)
    people = ("ann", "bob", "cat")

    answers = await asyncio.gather(*(take(rig, case, person) for person in people))

    (winner,) = (person for person, answer in zip(people, answers, strict=True) if answer.status == 200)
    assert sorted(answer.status for answer in answers) == [200, 409, 409]
    assert ((await read(rig, case))["takenBy"], len(await rig.audit("case.taken"))) == (winner, 1)


async def test_only_the_takers_commands_are_carried_out(lite):
    case = await held(lite)
    await take(lite, case, "bob")

    refused = await give(lite, case, "retry", "ann")

    assert (refused.status, "bob has taken this case" in refused.body["message"]) == (409, True)
    assert 'name="command"' not in (await page(lite, f"/cases/{case['id']}", "ann")).text
    await obeyed(lite, case, "retry", version=case["version"])
    assert (written(lite), (await read(lite, case))["takenBy"]) == (["/act", "/act"], "bob")


async def test_taking_over_names_the_taker_and_is_on_the_record(lite):
    case = await held(lite)
    await take(lite, case, "bob")
    cat, path = await signed_in(lite, "cat"), f"/cases/{case['id']}"

    statuses = [(await cat.post(f"{path}/take", form)).status for form in ({}, {"from": "ann"}, {"from": "bob"})]

    assert statuses == [409, 409, 303]
    assert "cat took the case over from bob." in (await cat.get(path)).words
    assert [entry["taken_from"] for entry in await lite.audit("case.taken")] == [None, "bob"]


async def test_only_its_taker_gives_it_back(lite):
    case = await held(lite)
    assert (await nodgate(lite, "cases", "take", case["id"], key="bob")).exit_code == 0

    refused = await lite.call("POST", f"/api/cases/{case['id']}/give-back", {}, key="cat")
    given_back = await nodgate(lite, "cases", "give-back", case["id"], key="bob")

    assert (refused.status, given_back.exit_code) == (409, 0)
    assert (await give(lite, case, "retry", "cat")).status == 200


@pytest.mark.parametrize("fate", ["removed", "demoted", "suspended"])
async def test_a_taker_who_can_no_longer_act_does_not_block_it(lite, fate):
    case = await held(lite)
    await take(lite, case, "cat")

    if fate == "suspended":
        assert (await nodgate(lite, "suspend", "person", "cat", "--reason", "lost phone")).exit_code == 0
    elif fate == "removed":
        await lite.start(people={"cat": None}, api_keys={"cat": None})
    else:
        await lite.start(people={"cat": {"roles": []}})

    assert (await read(lite, case))["takenBy"] is None
    assert (await give(lite, case, "retry")).status == 200


async def test_a_command_on_the_whole_run_does_not_close_anothers_case(lite):
    for path in ("/a", "/b"):
        lite.other.answer(path, 422)
    branches = ", ".join(f"{{name: on-{name}, steps: [{post(name, extra=HOLD)[2:]}]}}" for name in "ab")
    await lite.start(flow(f"- {{name: both, type: parallel, branches: [{branches}]}}"))
    run = await lite.run()
    await rest(lite)
    anns, other = await open_cases(lite)
    await take(lite, anns, "ann")

    assert [(await give(lite, other, command)).status for command in ("terminate", "retry")] == [409, 200]
    assert "ann has taken a case of this run" in (await page(lite, f"/runs/{run}")).words


async def test_a_closed_case_is_nobodys(lite):
    case = await held(lite)
    await take(lite, case, "bob")

    await obeyed(lite, case, "compensate")

    assert ((await read(lite, case))["takenBy"], (await take(lite, case, "bob")).status) == (None, 409)
