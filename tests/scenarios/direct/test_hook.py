import json
import re

import pytest

from tests.scenarios.direct.commands import closed_port, finish, start
from tests.scenarios.direct.kit import decide, edit, pending, state_of
from tests.support.paths import ROOT
from tests.support.receiver import HANG
from tests.support.rig import eventually

INPUT = {"command": "rm -r 旧数据", "description": "Tidy up"}


def event(name="PreToolUse", **more):
    common = {"session_id": "s1", "transcript_path": "/t.jsonl", "cwd": "/srv/shop", "tool_use_id": "toolu_1"}
    return json.dumps(common | {"hook_event_name": name, "tool_name": "Bash", "tool_input": INPUT} | more).encode()


async def fed(rig, given, *arguments, **how):
    process = await start(rig, *arguments, **how)
    process.stdin.write(given)
    process.stdin.close()
    return process


async def denial(process):
    await process.wait()
    code, out, err = await finish(process)
    output = json.loads(out)["hookSpecificOutput"]
    assert (code, output["permissionDecision"], output["permissionDecisionReason"]) == (2, "deny", err.strip())
    return err


async def test_the_manuals_settings_allow_an_edited_call_once_and_report_it(lite):
    await lite.start()
    page = (ROOT / "docs/guides/shell.md").read_text(encoding="utf-8")
    settings = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])["hooks"]
    hooks = {name: entry["hooks"][0] for name, (entry,) in settings.items()}
    before = hooks["PreToolUse"]
    assert before["onFailure"] == "block" and int(re.search(r"\d+", before["command"])[0]) < before["timeout"]

    def run(name, **more):
        return fed(lite, event(name, **more), hooks[name]["command"], program=("sh", "-c"))

    process = await run("PreToolUse")
    await edit(lite, command="ls")
    approval = await decide(lite)
    code, out, _ = await finish(process)

    output = json.loads(out)["hookSpecificOutput"]
    assert (code, output["permissionDecision"], output["updatedInput"]) == (0, "allow", INPUT | {"command": "ls"})
    assert "has been used" in await denial(await run("PreToolUse"))
    after = {"tool_input": output["updatedInput"], "tool_response": {"stdout": "private"}}
    assert await finish(await run("PostToolUse", tool_use_id="never asked", **after)) == (0, "", "")
    assert (await state_of(lite, approval))["outcome"] is None
    assert await finish(await run("PostToolUse", **after)) == (0, "", "")
    state = await state_of(lite, approval)
    assert (state["outcome"], state["result"]) == ("succeeded", None)
    assert not list((lite.folder / "hook").iterdir())


@pytest.mark.parametrize(("interrupted", "outcome"), [(False, "failed"), (True, "unknown")])
async def test_a_tools_failure_is_reported_without_its_words(lite, interrupted, outcome):
    await lite.start()
    process = await fed(lite, event(), "hook", "--secret=description", "--editable=absent")
    approval = await decide(lite)
    assert "updatedInput" not in json.loads((await finish(process))[1])["hookSpecificOutput"]

    await finish(await fed(lite, event("PostToolUseFailure", error="private", is_interrupt=interrupted), "hook"))

    state = await state_of(lite, approval)
    assert state["outcome"] == outcome
    assert "private" not in str(state) and INPUT["description"] not in str(state)


async def test_a_rejection_and_every_fault_deny_with_the_reason(lite):
    await lite.start()
    process = await fed(lite, event(), "hook")
    await decide(lite, False, "那是生产数据")
    assert "bob rejected Bash: 那是生产数据" in await denial(process)

    for given, variables, reason in [
        (b"\xff{", {}, "not a JSON object"),
        (event(tool_input=None), {}, "tool_input"),
        (event("Stop"), {}, "hook_event_name"),
        (event(), {"NODGATE_KEY": None}, "NODGATE_KEY"),
        (event(), {"NODGATE_URL": closed_port()}, "no usable answer"),
        (event(), {"NODGATE_HOOK_STATE": str(lite.folder / "nodgate.yml")}, "the hook failed"),
    ]:
        assert reason in await denial(await fed(lite, given, "hook", "--patience=0", **variables))
    assert (await finish(await start(lite, "hook", "--wait=soon")))[0] == 2


async def test_it_denies_by_its_deadline_whatever_hangs(lite):
    await lite.start()
    lite.other.answer("/api/approvals", HANG)
    undecided = await fed(lite, event(), "hook", "--wait=4")
    approval = (await pending(lite))["id"]
    no_input = await start(lite, "hook", "--wait=1")
    no_answer = await fed(lite, event(), "hook", "--wait=1", NODGATE_URL=lite.other.url)

    assert "deadline of 1 s" in await denial(no_input)
    assert "deadline of 1 s" in await denial(no_answer)
    assert "deadline" in await denial(undecided)
    assert (await state_of(lite, approval))["status"] == "cancelled"


async def test_a_signal_denies(lite):
    await lite.start()
    lite.other.answer("/api/approvals", HANG)
    process = await fed(lite, event(), "hook", NODGATE_URL=lite.other.url)
    await eventually(lambda: lite.other.received)
    process.terminate()
    assert "interrupted" in await denial(process)
