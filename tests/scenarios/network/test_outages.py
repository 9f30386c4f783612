"""Cards that failed while a platform was out of reach go as soon as it is back."""

from sqlalchemy import select

from nodgate_engine.access import GATEWAY
from nodgate_engine.store.tables import work
from tests.scenarios.chat.kit import ask, policy
from tests.scenarios.wecom import robot_kit
from tests.support.rig import eventually


async def wait_until_pauses_are_long(rig):
    await rig.pass_time(130, times=8)


async def test_the_robots_cards_go_when_it_is_connected_again(lite):
    await robot_kit.start(lite, **robot_kit.IN_GROUP)
    outage = lite.wecom.faults.add("aibot_subscribe", "hold", applied=False)
    lite.wecom.robot.drop()
    await robot_kit.becomes(lite, "down")
    await lite.run("report")
    await wait_until_pauses_are_long(lite)

    outage.release()

    await eventually(lambda: lite.wecom.robot.cards(robot_kit.GROUP))


async def test_the_first_call_that_gets_through_brings_the_waiting_cards_and_floods(network, rig):
    network.trust()
    await network.use_proxy()
    await rig.start(slack={"api_url": "https://slack.invalid/api/"}, limits={"cards_per_minute_per_key": 1})
    for _ in range(2):
        await rig.run("report")
    await wait_until_pauses_are_long(rig)
    assert rig.slack.messages("C0OPS") == []

    await network.outside("slack", rig.slack.api_url)
    await rig.call("GET", "/readyz", key=None)
    await rig.settle()

    assert len(rig.slack.messages("C0OPS")) == 2


async def test_a_card_in_a_line_keeps_its_turn_and_another_platforms_its_pause(lite):
    lite.slack.faults.add("chat.postMessage", "http", status=502)
    lite.slack.faults.add("chat.postMessage", "http", status=429, retry_after=300)
    lite.wecom.faults.add("message/send", "http", None, status=502)
    await ask(lite, **policy(approvers=["ann", "lina"], notify=["slack:C0OPS", "wecom:approvers"]))
    await lite.pass_time(20, times=6)
    cards = select(work.c.lane, work.c.due_at).where(work.c.kind == "card").order_by(work.c.lane)
    before = await lite.rows(cards)

    await lite.engine.replica.platform_returned(GATEWAY, "slack")

    assert len(before) == 3
    assert await lite.rows(cards) == before
