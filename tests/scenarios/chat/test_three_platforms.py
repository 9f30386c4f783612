"""One request with cards in Slack, WeCom and Feishu at once."""

import asyncio

from tests.scenarios.chat.kit import ask, policy
from tests.scenarios.feishu.card_kit import buttons, press, shown, tap_event, with_feishu

EVERYWHERE = ["slack:C0OPS", "wecom:approvers", "feishu:oc_ops"]


async def test_fifty_simultaneous_taps_from_three_platforms_give_one_decision_and_one_report(rig):
    run = await ask(with_feishu(rig), **policy(notify=EVERYWHERE))
    in_slack, in_feishu = await rig.slack_card(), await rig.feishu_card()
    phones = {userid: await rig.wecom_card(userid) for userid in ("Ann", "Bob")}
    payloads = [rig.slack.tap_payload(user, in_slack, "approve") for user in ("U0ANN", "U0BOB") * 8]
    clicks = [rig.wecom.envelope(rig.wecom.tap_xml(user, phone, 0)) for user, phone in list(phones.items()) * 8]
    events = [tap_event(rig, person, in_feishu, "approve") for person in ("ann", "bob", "lina") * 6]

    from_feishu, from_others = await asyncio.gather(
        asyncio.gather(*map(rig.feishu.deliver, events)),
        asyncio.gather(*map(rig.slack.send, payloads), *map(rig.wecom.post, clicks)),
    )

    assert [reply.status for reply in (*from_others, *(each.reply for each in from_feishu))] == [200] * 50
    await rig.pass_time(2)
    assert (await rig.settled(run))["outcome"] == "succeeded"
    assert len(await rig.audit("request.approved")) == len(rig.wecom.group()) == 1
    assert len(await rig.audit("decision.refused")) > 0
    assert all("Approved · sent" in text for text in (in_slack.visible_text, shown(in_feishu)))
    assert in_slack.buttons == buttons(in_feishu) == {}


async def test_a_person_with_an_account_on_each_platform_has_one_vote(rig):
    run = await ask(with_feishu(rig), **policy(notify=EVERYWHERE, quorum=2))
    in_slack, phone, in_feishu = await rig.slack_card(), await rig.wecom_card("Ann"), await rig.feishu_card()

    await asyncio.gather(
        press(rig, "ann", in_feishu, "approve"),
        rig.slack.tap("U0ANN", in_slack, "approve"),
        rig.wecom.tap("Ann", phone, 0),
    )

    assert (await rig.settled(run))["status"] == "waiting_for_input"
    assert [entry["reason"] for entry in await rig.audit("decision.refused")] == ["already-voted"] * 2
    assert len(await rig.audit("request.voted")) == 1
    await press(rig, "bob", in_feishu, "approve")
    assert (await rig.settled(run))["outcome"] == "succeeded"
    assert len(rig.wecom.group()) == 1
