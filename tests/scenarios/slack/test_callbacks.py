"""What reaches `/slack/events`: nothing bad decides or spends anything, and everyone who taps is answered."""

import time

from tests.scenarios.chat.kit import ask, assert_undecided, policy

PUBLISHED_BODY = (
    "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar"
    "&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com"
    "%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
    "&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
)
PUBLISHED_HEADERS = {
    "X-Slack-Request-Timestamp": "1531420618",
    "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
}


async def assert_ann_can_still_decide(rig, run, card):
    await assert_undecided(rig, run)
    assert card.edits == []
    assert (await rig.slack.tap("U0ANN", card, "approve")).ok
    assert (await rig.settled(run))["outcome"] == "succeeded"


async def test_slack_s_published_signature_verifies(lite):
    lite.clock.ahead = 1531420618 - time.time()
    lite.slack.team_id = "T1DC2JH3J"
    await lite.start(slack={"signing_secret": "8f742231b10e8888abcd99yyyzzz85a5"})
    assert (await lite.slack.send(PUBLISHED_BODY, headers=PUBLISHED_HEADERS)).status == 200
    assert (await lite.slack.send(PUBLISHED_BODY + "0", headers=PUBLISHED_HEADERS)).status == 401


async def test_the_url_check_needs_a_signature_and_the_certificate_check_does_not(lite):
    await lite.start()
    assert await lite.slack.verify_url()
    assert (await lite.slack.send({"type": "url_verification", "challenge": "c"}, secret="wrong")).status == 401
    assert (await lite.slack.send({"ssl_check": "1", "token": "x"}, secret="wrong")).status == 200


async def test_forged_stale_malformed_oversized_and_foreign_callbacks_decide_nothing(lite):
    run = await ask(lite, slack={"app_id": lite.slack.app_id})
    card, send, now = await lite.slack_card(), lite.slack.send, lite.clock()
    tap = lite.slack.tap_payload("U0ANN", card, "approve")
    refusals = [
        (401, send(tap, secret="wrong")),
        (401, send(tap, headers={"X-Slack-Signature": ""})),
        (401, send(tap, timestamp=now - 400)),
        (401, send(tap, timestamp=now + 400)),
        (401, send(tap, timestamp="soon")),
        (401, send(b"\xff")),
        (403, send(tap | {"team": {"id": "T0OTHER"}})),
        (403, send(tap | {"api_app_id": "A0OTHER"})),
        (413, send(tap | {"padding": "x" * 2**20})),
        *((400, send(body)) for body in ("payload={", "payload=[1]", "payload=" + "[" * 5000)),
        *((400, send(tap | {"user": user})) for user in (None, {}, {"id": 7}, {"id": "ann:x"})),
    ]
    replies = [await sending for _, sending in refusals]

    assert [reply.status for reply in replies] == [status for status, _ in refusals]
    assert not any("Traceback" in reply.body for reply in replies)
    assert (await lite.call("GET", "/slack/events", key=None)).status == 405
    await assert_ann_can_still_decide(lite, run, card)


async def test_a_token_from_another_button_decides_nothing(lite):
    run = await ask(lite)
    card = await lite.slack_card()
    token = card.buttons["approve"]["value"]
    for index, button in enumerate(("reject", "respond")):
        await lite.slack.tap("U0ANN", card, button, value=token)
        assert "not valid" in (await lite.whisper("U0ANN", index)).visible_text
    await lite.slack.tap("U0ANN", card, "respond")
    submission = lite.slack.submit_payload("U0ANN", {"approved": "false"})
    submission["view"]["private_metadata"] = token
    assert "not valid" in (await lite.slack.send(submission)).body
    await assert_ann_can_still_decide(lite, run, card)


async def test_those_who_may_not_decide_are_told_in_private_and_the_card_is_untouched(lite):
    kinds = {"U0GUEST": {"guest": True}, "U0APP": {"bot": True}, "U0GONE": {"deleted": True}, "U0OUT": {"team": "T0X"}}
    for user, kind in kinds.items():
        lite.slack.add_user(user, user, **kind)
    run = await ask(lite, **policy(approvers=["ann", *(f"slack:{user}" for user in kinds)]))
    card = await lite.slack_card()

    for user in (*kinds, "U0EVE"):
        await lite.slack.tap(user, card, "approve")
        assert ("cannot decide" if user in kinds else "not an approver") in (await lite.whisper(user)).visible_text
    teamless = lite.slack.tap_payload("U0OUT", card, "approve") | {"user": {"id": "U0OUT"}}
    namesake = lite.slack.tap_payload("U0ANN", card, "approve") | {"user": {"id": "U0ANN", "team_id": "T0X"}}
    assert [(await lite.slack.send(each)).status for each in (teamless, namesake)] == [200, 200]
    await assert_ann_can_still_decide(lite, run, card)


async def test_a_direct_card_takes_only_its_owner_s_tap(lite):
    run = await ask(lite, **policy(notify=["slack:approvers"]))
    card = await lite.slack_card("U0ANN")
    await lite.slack.tap("U0BOB", card, "approve")
    assert "someone else" in (await lite.whisper("U0BOB")).visible_text
    await assert_ann_can_still_decide(lite, run, card)


async def test_home_and_the_command_list_what_waits_for_me_and_send_its_card(lite):
    run = await ask(lite)
    slack = lite.slack
    for user in ("U0ANN", "U0EVE"):
        await slack.command(user, "/approvals")
        await slack.open_home(user, deliveries=2)
        await slack.until(lambda user=user: user in slack.homes)
    for surface in (slack.homes["U0EVE"], await lite.whisper("U0EVE")):
        assert "Nothing is waiting" in surface.visible_text
    listing = await lite.whisper("U0ANN")
    assert "Publish this report?" in listing.visible_text

    await slack.tap("U0EVE", listing, "show")
    await slack.tap("U0ANN", listing, "show")
    await slack.tap("U0ANN", slack.homes["U0ANN"], "show")
    await slack.tap("U0ANN", await lite.slack_card("U0ANN", 1), "approve")

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert slack.messages("U0EVE") == slack.warnings == []
