"""`nodgate run`, `list` and `show`."""

import asyncio
import json
import socket

from tests.scenarios.cli.terminal import nodgate
from tests.support.flows import GATE, GATED_WRITE, flow, post
from tests.support.rig import eventually

TYPED = flow(
    '- {name: say, type: data.set, with: {got: "${{ inputs }}"}}',
    top="""
    inputs:
      $defs: {count: {type: integer, minimum: 0}}
      properties:
        code: {type: string}
        memo: {type: string}
        amount: {$ref: "#/$defs/count"}
        urgent: {type: boolean}
        tags: {type: array}
    """,
)


async def test_inputs_take_their_types_from_the_schema_and_win_over_a_file(lite):
    await lite.start(TYPED)
    file = lite.folder / "inputs.json"
    file.write_bytes('\ufeff{"memo": "周报",\r\n"amount": 1}'.encode())
    pairs = ("code=1.50", "amount=12", "urgent=true", 'tags=["a=b"]')

    done = await nodgate(lite, "run", "test", *pairs, "--file", file, "--follow", "--json")

    assert done.exit_code == 0
    expected = {"code": "1.50", "memo": "周报", "amount": 12, "urgent": True, "tags": ["a=b"]}
    assert json.loads(done.stdout)["stepExecutions"][0]["output"] == {"got": expected}


async def test_bad_inputs_start_nothing_and_name_the_fix(lite):
    await lite.start(TYPED)
    cases = {
        ("test", "amout=1"): (2, "did you mean `amount`"),
        ("test", "amount"): (2, "write NAME=VALUE"),
        ("test", "code=1", "code=2"): (2, "given twice"),
        ("test", "code=\udcff"): (2, "not UTF-8"),
        ("test", "--file", "-"): (2, "write a JSON object"),
        ("test", "amount=-1"): (1, "less than the minimum"),
        ("test", "amount=many"): (1, "is not a whole number"),
        ("tset", "code=1"): (1, "did you mean `test`"),
        ("../workflow/test",): (1, "there is no workflow"),
        ("..",): (1, "not an id"),
    }
    for arguments, (code, says) in cases.items():
        done = await nodgate(lite, "run", *arguments, typed="[]")
        assert (done.exit_code, says in f"{done.stderr}{done.exception}") == (code, True), arguments
    assert await lite.audit("run.started") == []


async def test_the_exit_code_of_a_wait_says_how_the_run_ended(lite):
    await lite.start(GATED_WRITE)
    waiting = asyncio.create_task(nodgate(lite, "run", "test", "--follow"))
    (started,) = await eventually(lambda: lite.audit("run.started"))
    await lite.answer(started["run"], approved=False)
    rejected = await waiting

    unfinished = await nodgate(lite, "run", "test", "--wait", "0")

    assert (rejected.exit_code, "act (http): withheld" in rejected.stdout) == (3, True)
    assert (unfinished.exit_code, "waiting for input" in unfinished.stdout) == (7, True)


async def test_beside_the_config_nothing_needs_setting_but_no_run_is_put_down_to_a_person(lite):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    lite.config["api_keys"]["agent"] = lite.config["api_keys"].pop("agent")  # after the people's keys
    await lite.start(GATED_WRITE, server={"port": port, "public_url": lite.other.url})
    here = {"key": None, "NODGATE_URL": None}

    first, again = [await nodgate(lite, "run", "test", "--idempotency-key", "once", **here) for _ in range(2)]
    run = first.stdout.strip()

    assert (again.stdout, (await lite.execution(run))["executedBy"]) == (first.stdout, "agent")
    assert f"{lite.other.url}/console/runs/{run}" in (await nodgate(lite, "show", run, **here)).stdout
    refused = await nodgate(lite, "approve", run, "--yes", **here)
    assert "key that belongs to you" in str(refused.exception)
    await lite.stop()
    assert "`nodgate serve`" in str((await nodgate(lite, "list", **here)).exception)


async def test_a_key_from_the_file_never_goes_to_another_address(lite):
    await lite.start()
    done = await nodgate(lite, "list", key=None, NODGATE_URL=lite.other.url)
    assert "needs an API key" in str(done.exception)
    assert "not as a gateway does" in str((await nodgate(lite, "list", NODGATE_URL=lite.slack.api_url)).exception)
    assert "does not know this key" in str((await nodgate(lite, "list", key="nobody")).exception)


async def test_a_gateway_of_an_earlier_release_is_named_as_the_cause_of_a_missing_field(lite):
    await lite.start(GATED_WRITE)
    await lite.run()
    listed = (await lite.call("GET", "/api/workflows/executions")).body
    del listed["results"][0]["executedByName"]
    lite.other.answer("/api/workflows/executions", listed)

    done = await nodgate(lite, "list", NODGATE_URL=lite.other.url)

    assert "no `executedByName`; if it is older than this command, upgrade it first" in str(done.exception)


async def test_list_spans_workflows_and_can_be_narrowed(lite):
    await lite.start(GATED_WRITE)
    report, ended, asked_by_bob = await lite.run("report"), await lite.run(), await lite.run(key="bob")
    await lite.answer(ended)

    async def listed(*arguments):
        found = json.loads((await nodgate(lite, "list", "--json", *arguments, key="bob")).stdout)
        return {each.get("executionId", each["id"]) for each in found["results"]}

    assert await listed() == {report, ended, asked_by_bob}
    assert await listed("test") == {ended, asked_by_bob}
    assert await listed("--status", "completed") == {ended}
    assert await listed("--mine") == {report}
    assert len(await listed("--size", 2, "--page", 2)) == 1
    rows = [line.split()[:4] for line in (await nodgate(lite, "list")).stdout.splitlines()]
    assert [ended, "test", "succeeded", "agent"] in rows


async def test_other_peoples_text_steers_no_terminal_and_forges_no_line(lite):
    nasty = "[bold]x[/bold] \x1b[2J\x9b2J\u202e\r\nApproved by ann " + "长" * 200
    await lite.start(flow(GATE.replace("Go ahead?", '"{{ inputs.text }}"'), post("act", '"{{ inputs.text }}"')))
    run = await lite.run(text=nasty)
    commands = (("show", run), ("show", run, "--json"), ("list", "--mine"), ("approve", run))

    shown, as_json, mine, asked = [(await nodgate(lite, *each, key="bob", typed="n\n")).stdout for each in commands]

    for text in (shown, as_json, mine, asked):
        assert "[bold]x[/bold]" in text
        assert not set(text) & set("\x1b\x9b\u202e\r")
    assert json.loads(as_json)["requests"][0]["actions"] == (await lite.execution(run))["requests"][0]["actions"]
    theirs = [line for line in asked.splitlines() if "Approved by" in line or "长" in line]
    assert all(line.startswith("    | ") and line.count("长") < 60 for line in theirs)
    assert (asked.count("长") >= 200, "‹U+009B›" in asked) == (True, True)
