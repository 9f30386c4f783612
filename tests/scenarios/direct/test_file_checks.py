"""Files are checked until the last moment, and an approver is told of those that cannot be."""

import pytest

from tests.scenarios.direct.commands import finish, start
from tests.scenarios.direct.kit import decide, pending, relayed, state_of
from tests.scenarios.direct.test_hook import denial, event, fed


@pytest.fixture
async def plan_swapped_during_the_claim(lite):
    plan = lite.folder / "tfplan"
    plan.write_text("add 1")

    async def swap(request):
        if request.path.endswith("/claim"):
            plan.write_text("destroy")

    await lite.start()
    async with relayed(lite, swap):
        yield


async def test_exec_runs_nothing_if_a_file_changed_during_the_claim(lite, plan_swapped_during_the_claim):
    process = await start(lite, "exec", "--", "cat", "tfplan")
    approval = await decide(lite)

    code, out, err = await finish(process)

    assert (code, out, "`tfplan` has changed" in err) == (116, "", True)
    assert (await state_of(lite, approval))["outcome"] == "failed"


async def test_nor_does_the_hook_allow_it(lite, plan_swapped_during_the_claim):
    process = await fed(lite, event(cwd=str(lite.folder), tool_input={"command": "cat tfplan"}), "hook")
    approval = await decide(lite)

    assert "`tfplan` has changed" in await denial(process)
    assert (await state_of(lite, approval))["outcome"] == "failed"


@pytest.mark.parametrize("options", [(), ("--secret=command",)])
async def test_the_hooks_card_says_that_a_huge_folder_is_not_covered(lite, options):
    await lite.start()
    (lite.folder / "dumps").mkdir()
    with (lite.folder / "dumps/sparse").open("wb") as file:
        file.truncate(2**30 + 1)
    process = await fed(lite, event(cwd=str(lite.folder), tool_input={"command": "du dumps"}), "hook", *options)
    await pending(lite)
    card = (await lite.slack_card()).visible_text
    await decide(lite)

    assert ("Your approval does not cover what is in" in card, "dumps" in card) == (True, not options)
    assert (await finish(process))[0] == 0
