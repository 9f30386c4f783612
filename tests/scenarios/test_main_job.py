"""A report is drafted, approved in Slack, in WeCom or through the API, and reaches the group once."""

import asyncio

from tests.support import needs
from tests.support.rig import eventually, steps_of


async def test_approval_in_slack_with_a_note_reaches_the_group_and_every_card(rig):
    await rig.start()
    run = await rig.run("report")
    card, phone = await rig.slack_card(), await rig.wecom_card("LiNa")
    assert (await rig.execution(run))["status"] == "waiting_for_input"
    assert rig.wecom.group() == []

    await rig.slack.tap("U0ANN", card, "respond")
    await rig.slack.submit("U0ANN", {"approved": "true", "notes": "Figures checked"})

    execution = await rig.settled(run)
    assert (execution["status"], execution["outcome"]) == ("completed", "succeeded")
    (message,) = rig.wecom.group()
    assert message.content == "Sales rose 4%.\n-- ann: Figures checked"
    assert list(message.notified) == ["@all"]
    assert (card.buttons, phone.buttons) == ({}, [])
    assert "Approved · sent\nann approved: Figures checked" in card.visible_text
    assert "已同意 · 已发送" in phone.visible_text
    assert rig.slack.warnings == rig.wecom.warnings == []


async def test_a_published_workflow_runs_unchanged_under_serve_from_each_surface(rig):
    source = needs.published_sample("gateway/workflows/wecom-report.yaml").read_text(encoding="utf-8")
    rig.write_workflows(published=source)
    await rig.spawn(connectors={"wecom-http": {"type": "http", "url": rig.wecom.webhook_url()}})

    async def in_slack(run):
        await rig.slack.tap("U0ANN", await rig.slack_card(), "respond")
        await rig.slack.submit("U0ANN", {"approved": "true", "notes": "数据无误"})

    async def in_wecom(run):
        await rig.wecom.tap("LiNa", await rig.wecom_card("LiNa", 1), 0)

    async def by_api(run):
        await rig.resume(run, "bob", approved=True, notes="准予发布")

    cases = [(in_slack, "ann", "数据无误"), (in_wecom, "lina", ""), (by_api, "bob", "准予发布")]
    for number, (approve, name, note) in enumerate(cases):
        run = await rig.run("published", message=f"第 {number} 周报告")
        await rig.wecom_card("LiNa", number)
        await approve(run)
        assert (await rig.finished(run))["outcome"] == "succeeded"
        (message,) = rig.wecom.group()[number:]
        assert (
            message.content
            == f"【审核通过】AI 助手分析报告：\n第 {number} 周报告\n\n审批备注：{note}\n审核人：{name}\n"
        )
        assert list(message.notified) == ["@all"]


async def test_fifty_simultaneous_taps_give_one_decision_and_one_report(rig):
    await rig.start()
    run = await rig.run("report")
    card = await rig.slack_card()
    phones = {userid: await rig.wecom_card(userid) for userid in ("Ann", "Bob", "LiNa")}
    payloads = [rig.slack.tap_payload(("U0ANN", "U0BOB")[n % 2], card, "approve") for n in range(26)]
    clicks = [rig.wecom.envelope(rig.wecom.tap_xml(user, phone, 0)) for user, phone in list(phones.items()) * 8]

    replies = await asyncio.gather(*map(rig.slack.send, payloads), *map(rig.wecom.post, clicks))

    assert [reply.status for reply in replies] == [200] * 50
    assert (await rig.settled(run))["outcome"] == "succeeded"
    assert len(await rig.audit("request.approved")) == 1
    assert len(rig.wecom.group()) == 1


async def test_a_long_chinese_draft_with_emoji_arrives_whole_and_can_be_read_first(rig):
    draft = ("本周新增客户四十二家，续约率创新高👩‍👩‍👧‍👦🇨🇳👍🏽。" * 60)[:1500]
    await rig.start()
    run = await rig.run("report", draft=draft)
    await rig.settle()
    *texts, phone = rig.wecom.inbox("LiNa")
    quoted = [line for text in texts for line in text.content.splitlines() if line.startswith("> ")]
    assert draft in "".join(line.removeprefix("> ") for line in quoted)

    await rig.wecom.tap("LiNa", phone, 0)

    assert (await rig.settled(run))["outcome"] == "succeeded"
    parts = rig.wecom.group()
    assert len(parts) > 1
    assert "".join(part.content for part in parts) == f"{draft}\n-- lina: "
    assert [list(part.notified) for part in parts] == [[]] * (len(parts) - 1) + [["@all"]]
    assert not any(part.content[0] in "\u200d🏽🇳" or part.content[-1] == "\u200d" for part in parts)
    assert rig.slack.warnings == rig.wecom.warnings == []


async def test_kill_9_while_waiting_loses_nothing(rig):
    await rig.spawn()
    run = await rig.run("report")
    card = await rig.slack_card()
    await rig.kill()

    await rig.spawn()
    assert (await rig.slack.tap("U0ANN", card, "approve")).ok

    assert steps_of(await rig.finished(run)) == [("review", "completed"), ("publish", "completed")]
    assert len(rig.wecom.group()) == 1
    await rig.slack.until(lambda: "Approved · sent" in card.visible_text)
    assert len(rig.slack.messages("C0OPS")) == 1


async def test_kill_9_straight_after_an_acknowledged_tap_keeps_the_decision_and_sends_once(rig):
    await rig.spawn(directory={"max_age": "0s"})
    run = await rig.run("report")
    card = await rig.slack_card()
    # The first lookup serves the tap. The second, before the write, is held, so the kill falls between the two.
    rig.slack.faults.add("users.info", "hold").release()
    rig.slack.faults.add("users.info", "hold")
    assert (await rig.slack.tap("U0ANN", card, "approve")).ok
    await rig.kill()
    assert rig.wecom.group() == []
    rig.slack.faults.clear()

    await rig.spawn()

    assert (await rig.finished(run))["outcome"] == "succeeded"
    assert [message.content for message in rig.wecom.group()] == ["Sales rose 4%.\n-- ann: "]


async def test_kill_9_in_the_middle_of_the_send_holds_it_as_unknown_and_never_sends_again(rig):
    await rig.spawn()
    run = await rig.run("report")
    card = await rig.slack_card()
    held = rig.wecom.faults.add("webhook/send", "hold", applied=True)
    await rig.slack.tap("U0ANN", card, "approve")
    await held.reached()
    await rig.kill()

    await rig.spawn()

    await eventually(lambda: "outcome unknown" in card.visible_text)
    execution = await rig.execution(run)
    assert (execution["status"], execution["outcome"]) == ("waiting", None)
    assert [operation["status"] for operation in execution["operations"]] == ["unknown"]
    assert len(rig.wecom.group()) == 1
