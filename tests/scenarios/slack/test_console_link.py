"""Every card leads to its request in the console, by a link that decides nothing and that Slack does not fetch."""

from tests.scenarios.chat.kit import LIVE_TEXT, ask, assert_undecided, gate


def links(surface):
    return [(button["url"], button.get("style")) for button in surface.links]


async def address_of(rig, run):
    return f"{rig.url}/console/requests/{(await rig.settled(run))['requestId']}"


async def test_a_card_keeps_its_link_to_the_end_and_following_it_decides_nothing(lite):
    run = await ask(lite)
    card, address = await lite.slack_card(), await address_of(lite, run)
    assert (links(card), list(card.buttons)) == ([(address, None)], ["approve", "reject", "respond"])

    assert (await lite.slack.tap("U0ANN", card, "open", value=card.buttons["approve"]["value"])).ok
    await assert_undecided(lite, run)
    await lite.slack.command("U0ANN", "/approvals")
    assert links(await lite.whisper("U0ANN")) == [(f"{lite.url}/console", None)]

    await lite.answer(run)
    assert (links(card), card.buttons, card.live) == ([(address, None)], {}, [])


async def test_an_announcement_ends_in_the_link_however_long_it_is_and_has_no_other(lite):
    hooks = {"news": {"type": "slack-webhook", "url": lite.slack.webhook_url("C0NEWS")}}
    lite.slack.add_channel("C0NEWS", "news")
    source = gate(message="Pay?\n\n{{ inputs.why }}", inputs={"why": {}})
    policies = {"default": {"notify": ["connector:news", "connector:group"]}}
    run = await ask(lite, source, inputs={"why": LIVE_TEXT + "长" * 900}, connectors=hooks, policies=policies)
    announcement, address = await lite.slack_card("C0NEWS"), await address_of(lite, run)
    assert (announcement.live, announcement.fetched) == ([f"<{address}|Open in the console>"], [])
    assert lite.wecom.group()[0].content.endswith(f": {address}")
