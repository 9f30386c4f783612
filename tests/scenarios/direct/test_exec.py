import json
import signal
import socket
import sys

import pytest
from sqlalchemy import select

from nodgate.proofs import Verifier
from nodgate_engine.store import tables
from tests.scenarios.direct.commands import closed_port, finish, start
from tests.scenarios.direct.kit import decide, expire, pending, state_of
from tests.scenarios.failures.kit import open_cases

TELL = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), input()])); sys.exit(7)"


@pytest.mark.cold_start
async def test_the_command_shown_runs_once_with_a_proof_and_no_key_and_a_rerun_runs_nothing(lite):
    await lite.start()
    command = [sys.executable, "-c", TELL, "$(touch x); 张三 *", "--wait", ""]
    arguments = ("exec", "--idempotency-key", "build 12", "--", *command)
    process = await start(lite, *arguments, AGENT_KEY=lite.key("agent"))
    approval = await decide(lite)

    code, out, _ = await finish(process, b"typed\n")

    given, variables, typed = json.loads(out)
    shown = {"command": command, "folder": str(lite.folder), "host": socket.gethostname()}
    state = await state_of(lite, approval)
    assert (code, given, typed) == (7, command[3:], "typed")
    assert (state["action"]["arguments"], state["outcome"]) == (shown, "failed")
    assert lite.key("agent") not in out and "NODGATE_KEY" not in variables
    jwks = (await lite.call("GET", "/.well-known/jwks.json")).body
    verifier = Verifier(lite.engine.config.public_url, policy="default", keys=jwks)
    assert verifier.claim(variables["NODGATE_PROOF"], "exec", shown).approvers == ("bob",)
    assert (await finish(await start(lite, *arguments), b"typed\n"))[:2] == (1, "")


async def test_each_way_of_not_running_has_its_own_code(lite):
    await lite.start()
    touch = ("--", "touch", "ran")

    process = await start(lite, "exec", *touch)
    approval = await decide(lite, False, "Not on a Friday")
    code, _, err = await finish(process)
    link = (await state_of(lite, approval))["url"]
    assert f"nodgate: waiting for a decision on 'Run touch on {socket.gethostname()}?': {link}\n" in err
    assert code == 110 and "Not on a Friday" in err

    process = await start(lite, "exec", *touch)
    await expire(lite)
    assert (await finish(process))[0] == 111
    assert (await finish(await start(lite, "exec", "--patience=0", *touch, NODGATE_URL=closed_port())))[0] == 112
    assert (await finish(await start(lite, "exec", "--wait=0", *touch)))[0] == 114
    assert (await finish(await start(lite, "exec", *touch, NODGATE_KEY=None)))[0] == 116
    assert (await finish(await start(lite, "exec", "--idempotency-key=", *touch)))[0] == 2
    assert (await finish(await start(lite, "exec", "--", "touch ran")))[0] == 127
    assert not (lite.folder / "ran").exists()
    assert len(await lite.rows(select(tables.requests))) == 3


async def test_a_signal_ends_the_wait_or_reaches_the_command_whose_outcome_is_then_unknown(lite):
    await lite.start()
    command = ("--", "sh", "-c", "echo started; exec sleep 60")
    process = await start(lite, "exec", *command)
    waiting = (await pending(lite))["id"]
    await lite.slack_card()
    await lite.settle()
    process.terminate()
    assert (await finish(process))[:2] == (128 + signal.SIGTERM, "")
    assert not (await state_of(lite, waiting))["claimed"]
    await lite.call("POST", f"/api/approvals/{waiting}/cancel")  # if the signal overtook the answer to the question

    process = await start(lite, "exec", "--idempotency-key=k", *command)
    approval = await decide(lite)
    assert await process.stdout.readline() == b"started\n"
    process.terminate()

    assert (await finish(process))[0] == 128 + signal.SIGTERM
    assert (await state_of(lite, approval))["outcome"] == "unknown"
    await lite.settle()
    assert len(await open_cases(lite)) == 1
    assert (await finish(await start(lite, "exec", "--idempotency-key=k", *command)))[:2] == (115, "")


async def test_neither_command_loads_the_engine(lite):
    await lite.start()
    for arguments in (("exec", "--wait=0", "true"), ("hook",)):
        _, _, err = await finish(await start(lite, *arguments, PYTHONPROFILEIMPORTTIME="1"), b"")
        loaded = {line.rpartition("|")[2].strip() for line in err.splitlines()}
        from_the_engine = {name for name in loaded if name.startswith("nodgate_engine.")}
        assert "nodgate_bot.cli" in loaded
        assert from_the_engine <= {"nodgate_engine.errors", "nodgate_engine.messages"}
        assert not loaded & {"sqlalchemy", "aiohttp"}
