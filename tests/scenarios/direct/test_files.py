"""An approved command runs on the files that its card showed, and a command that went away asks nobody."""

import asyncio
import hashlib
import json
import os
import shlex
import signal
import sys

import pytest
from sqlalchemy import select

import nodgate
from nodgate_bot.cli import covered_files
from nodgate_bot.cli.covered_files import TOO_LARGE, Files
from nodgate_engine.store import tables
from tests.scenarios.direct.commands import finish, start
from tests.scenarios.direct.kit import client_of, decide, edit, pending, relayed, state_of
from tests.scenarios.direct.test_hook import denial, event, fed

PLAN = f"sha256:{hashlib.sha256(b'add 1').hexdigest()}"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "work"
    (folder / "infra").mkdir(parents=True)
    for name in ("plan", "other", "infra/main.tf", "my plan"):
        (folder / name).write_text("add 1")
    (folder / "run.sh").write_text("#!/bin/sh\n")
    return folder


def digests(folder, command, outputs=(), required=()):
    return Files(folder, outputs).digests(covered_files.in_command(shlex.split(command), folder), required)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("true apply plan absent ''", ["plan"]),
        ("true --plan=plan --set=key=other", ["other", "plan"]),
        ("true -fplan -d @other", ["other", "plan"]),
        ("true file://plan other:/mount", ["other", "plan"]),
        ("true --values=plan,other", ["other", "plan"]),
        ("./run.sh", ["run.sh"]),
        ("true " + "x" * 300, []),
        ("""env sh -ec 'X=other ./run.sh "my plan";true<plan'""", ["my plan", "other", "plan", "run.sh"]),
        ("sh -c 'true plan >other 2>>run.sh'", ["plan"]),
        ("sh -c 'cd infra && true *.tf'", ["infra/main.tf"]),
        ("""sh -c 'true "$(true plan)" `true other`'""", ["other", "plan"]),
        ('''sh -c "# it's here\n./run.sh"''', ["run.sh"]),
    ],
)
def test_each_way_of_naming_a_file_is_found(folder, command, named):
    assert [*digests(folder, command)] == named


def test_a_script_on_the_path_is_covered_and_an_installed_binary_is_not(folder, monkeypatch):
    (folder / "run.sh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    assert [[*digests(folder / "infra", each)] for each in ("run.sh", "true")] == [[str(folder / "run.sh")], []]


def test_a_folder_changes_with_anything_in_it_but_an_output_or_git(folder):
    infra = folder / "infra"
    seen = [digests(folder, "true infra", ["*.log"])]
    for change in (
        lambda: (infra / "main.tf").write_text("destroy"),
        lambda: (infra / "main.tf").rename(infra / "b.tf"),
        lambda: (infra / "b.tf").chmod(0o755),
        lambda: (infra / "loop").symlink_to(infra),
        lambda: (infra / "linked").symlink_to(folder / "plan"),
        lambda: (folder / "plan").write_text("destroy"),
        lambda: os.mkfifo(infra / "pipe"),
    ):
        change()
        seen.append(digests(folder, "true infra", ["*.log"]))
        assert seen[-1] not in seen[:-1]
    (infra / ".git").mkdir()
    (infra / "apply.log").touch()
    assert digests(folder, "true infra", ["*.log"]) == seen[-1]


def test_a_link_is_covered_with_where_it_leads_and_a_pipe_is_not_read(folder):
    (folder / "current").symlink_to("plan")
    (folder / "broken").symlink_to("absent")
    os.mkfifo(folder / "pipe")

    assert digests(folder, "true current broken pipe") == {
        "broken": f"missing, through a link to {folder / 'absent'}",
        "current": f"{PLAN}, through a link to {folder / 'plan'}",
        "pipe": "a pipe or device, whose data is not covered",
    }


def test_a_large_folder_is_covered_only_if_required(folder):
    for number in range(covered_files.MOST_FILES):
        (folder / str(number)).touch()

    assert digests(folder, "true .") == {".": TOO_LARGE}
    assert digests(folder, "true .", required=["."])["."].endswith(f"a folder of {covered_files.MOST_FILES + 5} files")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda folder: (folder / "tfplan").write_text("destroy"), "`tfplan` has changed"),
        (lambda folder: (folder / "tfplan").unlink(), "`tfplan` is gone"),
        (lambda folder: (folder / "late").write_text("destroy"), "`late` has appeared"),
        (lambda folder: (folder / "lock").write_text("destroy"), "`lock` has changed"),
    ],
)
async def test_exec_runs_nothing_if_a_file_changed_during_the_wait(lite, change, said):
    await lite.start()
    for name in ("tfplan", "lock"):
        (lite.folder / name).write_text("add 1")
    process = await start(lite, "exec", "--file=lock", "--", "echo", "tfplan", "late")
    card = await lite.slack_card()
    await lite.slack.tap("U0ANN", card, "details")
    assert "File tfplan" in card.visible_text
    assert PLAN in lite.slack.modal("U0ANN").visible_text
    change(lite.folder)
    approval = await decide(lite)

    code, out, err = await finish(process)

    state = await state_of(lite, approval)
    assert (code, out, state["status"], state["claimed"]) == (116, "", "cancelled", False)
    assert said in err and state["action"]["arguments"]["files"] == {"lock": PLAN, "tfplan": PLAN}


async def test_an_output_may_change_and_the_command_is_told_its_files(lite):
    await lite.start()
    (lite.folder / "tfplan").write_text("add 1")
    tell = [sys.executable, "-c", "import os; print(os.environ['NODGATE_FILES'])"]
    process = await start(lite, "exec", "--output=out", "--", *tell, "tfplan", "--to=out")
    await pending(lite)
    (lite.folder / "out").write_text("a log")
    await decide(lite)

    code, out, _ = await finish(process)
    assert (code, json.loads(out)) == (0, {"tfplan": PLAN})


async def test_a_missing_file_or_a_huge_folder_is_wrong_usage(lite):
    await lite.start()
    (lite.folder / "data").mkdir()
    with (lite.folder / "data/sparse").open("wb") as file:
        file.truncate(2**30 + 1)

    for arguments, said in ((("--file=absent", "true"), "absent"), (("true", "data"), "1 GiB")):
        code, _, err = await finish(await start(lite, "exec", "--wait=0", *arguments))
        assert (code, said in err) == (2, True)
    assert await lite.rows(select(tables.requests)) == []


async def test_a_rerun_needs_the_same_files_until_the_command_has_run(rig):
    await rig.start()
    plan = rig.folder / "tfplan"

    async def code_with(text):
        plan.write_text(text)
        return (await finish(await start(rig, "exec", "--idempotency-key=k", "--wait=0", "--", "rm", "tfplan")))[0]

    assert [await code_with("add 1"), await code_with("destroy")] == [114, 116]
    await decide(rig)
    assert (await code_with("destroy"), plan.exists()) == (116, True)
    assert (await code_with("add 1"), plan.exists()) == (0, False)
    assert (await code_with("destroy"), plan.exists()) == (0, True)


async def test_sigterm_withdraws_a_request_with_an_idempotency_key_and_a_rerun_asks_again_once(rig):
    await rig.start()
    arguments = ("exec", "--idempotency-key=k", "--", "echo", "ran")
    process = await start(rig, *arguments)
    first = (await pending(rig))["id"]
    process.terminate()
    assert (await finish(process))[0] == 128 + signal.SIGTERM
    assert (await state_of(rig, first))["status"] == "cancelled"

    process = await start(rig, *arguments)
    await decide(rig)
    assert (await finish(process))[:2] == (0, "ran\n")
    assert (await finish(await start(rig, *arguments)))[:2] == (0, "")


async def test_a_call_that_is_interrupted_before_it_hears_its_id_is_withdrawn(lite):
    await lite.start()

    async def call():
        async with nodgate.approval("refund", client=client_of(lite)):
            pytest.fail("it ran")

    async def interrupt_once(request):
        if not calling.cancelling():
            calling.cancel()

    async with relayed(lite, interrupt_once):
        calling = asyncio.create_task(call())
        with pytest.raises(asyncio.CancelledError):
            await calling
    assert [row["state"] for row in await lite.rows(select(tables.requests))] == ["cancelled"]


@pytest.mark.parametrize("meanwhile", ["nothing", "the script changes", "an edit drops it", "an edit names another"])
async def test_the_hook_covers_the_files_of_a_shell_command(lite, folder, meanwhile):
    await lite.start()
    given = event(cwd=str(folder), tool_input={"command": "sh plan > log"})
    process = await fed(lite, given, "hook", "--editable=command")
    shown = (await state_of(lite, (await pending(lite))["id"]))["action"]["arguments"]
    (folder / ("plan" if meanwhile == "the script changes" else "log")).write_text("destroy")
    if meanwhile.startswith("an edit"):
        await edit(lite, command="sh other" if "another" in meanwhile else "true")
    approval = await decide(lite)

    assert shown["nodgate_files"] == {"plan": PLAN}
    if said := {"the script changes": "`plan` has changed", "an edit names another": "`other` was not"}.get(meanwhile):
        assert said in await denial(process)
        assert (await state_of(lite, approval))["status"] == "cancelled"
    else:
        output = json.loads((await finish(process))[1])["hookSpecificOutput"]
        edited = None if meanwhile == "nothing" else {"command": "true"}
        assert (output["permissionDecision"], output.get("updatedInput")) == ("allow", edited)


async def test_the_hook_hides_the_files_of_a_secret_command(lite, folder):
    await lite.start()
    given = event(cwd=str(folder), tool_input={"command": "sh infra/main.tf"})
    process = await fed(lite, given, "hook", "--secret=command")
    approval = await decide(lite)

    assert (await finish(process))[0] == 0
    assert "main.tf" not in str(await state_of(lite, approval))


async def test_a_command_that_went_on_in_the_background_has_not_succeeded(lite):
    await lite.start()
    process = await fed(lite, event(), "hook")
    approval = await decide(lite)
    await finish(process)

    await finish(await fed(lite, event("PostToolUse", tool_response={"backgroundTaskId": "b1"}), "hook"))

    state = await state_of(lite, approval)
    assert (state["outcome"], "background" in state["problem"]) == ("unknown", True)
