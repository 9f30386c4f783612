"""Whatever a caller sends, the answer is a refusal that says why, or the value is kept as it is."""

import io
import json

from yarl import URL

from tests.support.rig import output_of, workflow

RUN = "/api/workflows/workflow/test/run"
MIB = 1024 * 1024
ECHO = workflow(
    """
    - {name: echo, type: data.set, with: {value: "${{ inputs.value }}"}}
    - {name: gate, type: waitForInput, with: {message: "{{ inputs.value | json }}"}}
    """,
    "inputs: {properties: {step: {multipleOf: 0.5}, distinct: {uniqueItems: true}}}",
)


def with_value(raw):
    return b'{"inputs": {"value": %b}}' % raw


async def test_unusable_bodies_are_a_400(lite):
    await lite.start(ECHO)
    values = [rb'"\ud800"', b'"\xff"', b'"\x00"', b"NaN", b"1e999", b"9" * 5000, b"[" * 63 + b"]" * 63, b"[" * 100_000]
    bodies = [b"", b"{", b"[]", b"null", b'{"inputs": []}', '{"inputs": {}}'.encode("utf-16"), *map(with_value, values)]
    for body in [*bodies, b'{"inputs": {"step": 1%b}}' % (b"0" * 400)]:
        assert (await lite.call("POST", RUN, data=body)).status == 400, body[:40]
    for headers in ({"Content-Encoding": "gzip"}, {"Idempotency-Key": "k" * 256}):
        assert (await lite.call("POST", RUN, data=with_value(b"1"), headers=headers)).status == 400


async def test_a_body_may_fill_the_limit_and_not_pass_it_however_it_is_sent(lite):
    await lite.start(ECHO)

    async def chunked(body):
        yield body

    for send in (io.BytesIO, chunked):
        assert (await lite.call("POST", RUN, data=send(with_value(b"1").ljust(MIB)))).status == 200
        over = await lite.call("POST", RUN, data=send(with_value(b"1").ljust(MIB + 1)))
        assert (over.status, "1 MiB" in over.body["message"]) == (413, True)


async def test_awkward_values_survive_a_run_and_an_answer(rig):
    await rig.start(ECHO)
    for value in ("a\0b 报告 😀", {"\0": 10**30}, json.loads("[" * 62 + "]" * 62), "${{ 1 | plus: 1 }}"):
        body = {"inputs": {"value": value}, "metadata": {"\0": "\0"}}
        started = await rig.call("POST", RUN, data=json.dumps(body).encode("utf-8-sig"))
        assert started.status == 200, started.body
        done = await rig.answer(started.body["workflowExecutionId"], value=value, notes="\0")
        assert output_of(done, "echo")["value"] == output_of(done, "gate")["response"]["value"] == value


async def test_awkward_ids_and_queries_are_never_a_server_error(rig):
    await rig.start(ECHO)
    paths = ("executions/@", "workflow/@", "workflow/@/executions", "workflow/test/executions?executedBy=@&@=@")
    for path in paths:
        for text in ("%00", "%ED%A0%80", "%FF", "%", "x" * 2000):
            url = URL(f"{rig.url}/api/workflows/{path.replace('@', text)}", encoded=True)
            async with rig.http.get(url, headers={"Authorization": f"ApiKey {rig.key('agent')}"}) as response:
                assert response.status < 500, url


async def test_a_long_list_is_checked_for_repeats_without_comparing_every_pair(lite):
    await lite.start(ECHO)
    items = [{"n": n} for n in range(20_000)]
    assert (await lite.call("POST", RUN, {"inputs": {"distinct": [1, True, "1"]}})).status == 200
    refused = await lite.call("POST", RUN, {"inputs": {"distinct": [*items, {"n": 19_999.0}]}})
    assert "`distinct`: has an item more than once" in refused.body["message"]
