"""WeCom's group webhook."""

import pytest

from tests.support.rig import workflow


def message(content, kind="text", **beside):
    return {"msgtype": kind, kind: {"content": content}, **beside}


@pytest.fixture(params=["wecom-webhook", "http"])
def group(request, lite):
    """The group's messages. A plain connector that points at the webhook gets the same care."""
    lite.write_config(connectors={"other": {"type": request.param, "url": lite.wecom.webhook_url()}})
    return lite.wecom.group


async def test_the_errcode_inside_a_200_decides(lite, send, group):
    for code, verdict in ((93000, "refused"), (-1, "not-applied"), (45009, "not-applied")):
        lite.wecom.faults.add("webhook/send", "error", code=code)
        reply = await send(body=message("hello"))
        assert (reply.verdict, f"errcode {code}" in reply.problem) == (verdict, True)
    assert reply.retry_after >= 60
    assert (await send(body=message("hello"))).verdict == "succeeded"


async def test_long_text_is_split_on_bytes_and_a_misplaced_list_mentions_once(lite, send, group):
    text = "周报👩‍👩‍👧" * 200
    await send(text, body=message("{{ x }}", mentioned_list=["@all"]))
    assert "".join(part.content for part in group()) == text
    assert [part.notified for part in group()] == [[], [], ["@all"]]
    assert lite.wecom.warnings == []


@pytest.mark.parametrize("kind", ["text", "markdown"])
async def test_a_value_mentions_nobody_and_hides_no_link(send, group, kind):
    await send('<@all> <a href="http://a.example">x</a> [x](http://a.example)', body=message("<@Ann> {{ x }}", kind))
    assert [(part.notified, part.links) for part in group()] == [(["Ann"], [])]


async def test_plain_text_that_speaks_of_markdown_keeps_its_punctuation(send, group):
    await send("2*[3]", body='{"msgtype": "text", "text": {"content": "no markdown: {{ x }}"}}')
    assert group()[0].content == "no markdown: 2*[3]"


async def test_an_answer_without_an_errcode_is_unknown_but_only_from_wecom(lite, send):
    assert (await send(path="/cgi-bin/webhook/send", body=message("hello"))).verdict == "unknown"
    assert (await send(path="/webhook/send", body={"event": "hello"})).verdict == "succeeded"


async def test_twenty_a_minute_holds_across_a_restart(rig):
    post = "- {name: post, type: http, connector-id: group, with: {method: POST, body: '${{ inputs.body }}'}}"
    await rig.start(workflow(post), connectors={"group": {"unapproved_writes": True}})
    await rig.finished(await rig.run(body=message("x" * 2048 * 20)))
    await rig.start()
    beyond = rig.wecom.faults.add("webhook/send", "error", code=45009)

    run = await rig.run(body=message("one more"))
    await rig.settle()

    assert (len(rig.wecom.group()), beyond.hits) == (20, 0)
    rig.wecom.faults.clear()
    await rig.pass_time(63)
    assert (await rig.execution(run))["outcome"] == "succeeded"
    assert len(rig.wecom.group()) == 21
