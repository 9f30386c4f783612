"""Past its limit, a caller's cards at one address fold into one that counts them."""

import pytest

from nodgate_engine.people import Actor
from tests.scenarios.chat.kit import copies, policy
from tests.scenarios.floods.kit import PAYMENT, cancel, flood, folded_cards, limit, on_slack, subjects
from tests.support.receiver import LOSE_REPLY


async def test_requests_past_the_limit_fold_into_one_card_and_another_caller_s_do_not(rig):
    await on_slack(rig)
    await flood(rig, 5)
    await flood(rig, 2, key="cat")
    await rig.pass_time(3)

    assert sorted(subjects(rig.slack.messages("C0OPS"))) == ["agent-0", "agent-1", "cat-0", "cat-1", "flood"]
    (card,) = folded_cards(rig)
    assert "agent: 3 more requests wait" in card.visible_text


async def test_a_folded_request_is_not_reported_as_undelivered(lite):
    await on_slack(lite)
    *_, run = await flood(lite, 3)

    assert await copies(lite, run) == {"slack:C0OPS": {"to": "slack:C0OPS", "state": "folded", "problem": None}}
    assert "\nnodgate_undelivered_cards 0" in (await lite.call("GET", "/metrics", key="monitor")).body


async def test_the_card_counts_each_ending(rig):
    await on_slack(rig)
    rig.other.answer("/pay", 200, LOSE_REPLY)
    runs = (await flood(rig, 7))[2:]
    await rig.answer(runs[0])
    await rig.answer(runs[1])
    await rig.answer(runs[2], approved=False)
    await cancel(rig, [runs[3]])
    await rig.pass_time(3 * 3600 + 1)

    (card,) = folded_cards(rig)
    assert "All 5 requests settled" in card.visible_text
    assert "2 approved · 1 rejected · 1 expired · 1 cancelled or replaced" in card.visible_text
    assert "failed or in doubt: 1" in card.visible_text


async def test_the_limit_is_of_any_sixty_seconds_and_outlasts_a_restart(lite):
    await on_slack(lite)
    await flood(lite, 1)
    await lite.pass_time(58)
    await flood(lite, 1)
    await lite.start()
    await lite.pass_time(3)
    await flood(lite, 2)

    assert subjects(lite.slack.messages("C0OPS")) == ["agent-0", "agent-0", "agent-0", "flood"]


async def test_a_caller_that_has_slowed_down_gets_cards_again(lite):
    await on_slack(lite)
    await flood(lite, 3)
    await lite.pass_time(61)
    await flood(lite, 1)

    assert subjects(lite.slack.messages("C0OPS"))[-2:] == ["flood", "agent-0"]


async def test_a_flood_that_goes_on_gets_a_new_card_each_half_hour_and_few_edits(lite):
    await on_slack(lite, cards=1)
    for _ in range(38):
        await flood(lite, 1)
        await lite.pass_time(50)

    assert subjects(lite.slack.messages("C0OPS")) == ["agent-0", "flood", "flood"]
    assert [card.visible_text.split()[1] for card in folded_cards(lite)] == ["36", "1"]


async def test_a_growing_flood_s_card_is_redrawn_ever_less_often(lite):
    await on_slack(lite, cards=1)
    for _ in range(16):
        await flood(lite, 1)
        await lite.pass_time(1)
    await lite.pass_time(30)

    assert "15 more requests wait" in folded_cards(lite)[0].visible_text
    assert len(lite.slack.calls_to("chat.update")) <= 4


async def test_a_later_flood_does_not_hide_in_a_card_that_has_said_that_all_are_settled(lite):
    await on_slack(lite, cards=1)
    await cancel(lite, await flood(lite, 2))
    await lite.pass_time(61)
    await flood(lite, 2)

    first, second = folded_cards(lite)
    assert "now settled" in first.visible_text
    assert "1 more request waits" in second.visible_text


async def test_a_caller_that_keeps_asking_and_withdrawing_gets_no_more_cards_for_it(lite):
    await on_slack(lite, cards=1)
    for _ in range(5):
        await cancel(lite, await flood(lite, 1))
        await lite.pass_time(10)

    assert subjects(lite.slack.messages("C0OPS")) == ["agent-0", "flood"]


@pytest.mark.parametrize(
    ("nudge", "place", "title"),
    [
        ({"remind": {"every": "1h"}}, "C0OPS", "Reminder: 3 more wait"),
        ({"escalate": {"after": "1h", "to": ["cat"]}}, "U0CAT", "Escalated: 3 more wait"),
    ],
)
async def test_reminders_and_escalations_fold(lite, nudge, place, title):
    await on_slack(lite, **policy(**nudge))
    await flood(lite, 5)
    before = len(lite.slack.messages(place))
    await lite.pass_time(3601)
    await lite.pass_time(3)

    nudges = lite.slack.messages(place)[before:]
    assert len(nudges) == 3
    assert [each for each in nudges if title in each.visible_text]


async def test_results_for_a_requester_fold(lite):
    await on_slack(lite)
    for run in await flood(lite, 5, key="cat"):
        await lite.answer(run, approved=False)
    await lite.pass_time(10)

    *single, card = lite.slack.messages("U0CAT")
    assert len(single) == 2
    assert "cat: 3 more results\n3 rejected" in card.visible_text


async def test_a_webhook_is_told_of_a_flood_and_of_its_endings_in_one_message_each(lite):
    await on_slack(lite, **policy(notify=["connector:group"]))
    runs = await flood(lite, 2)
    await lite.pass_time(61)
    runs += await flood(lite, 2)
    await flood(lite, 1)
    await cancel(lite, runs)
    await lite.pass_time(61)

    said = [each.content.partition("\n")[0] for each in lite.wecom.group()]
    assert sum(line.startswith("🚫") for line in said) == 2
    assert next(line for line in said if "more" in line) == "agent: 1 more request waits"
    assert said[-1] == "agent: 2 more results"


async def test_alerts_fold_and_their_card_says_when_the_cases_are_closed(lite):
    await on_slack(lite, cases={"notify": ["slack:U0BOB"]})
    lite.other.answer("/pay", *[LOSE_REPLY] * 4)
    for run in await flood(lite, 4):
        await lite.answer(run)
    await lite.pass_time(3)
    *single, card = lite.slack.messages("U0BOB")
    assert len(single) == 2
    assert "agent: 2 more cases are open" in card.visible_text

    for case in (await lite.call("GET", "/api/cases", key="bob")).body["results"]:
        command = {"command": "resolve", "outcome": "succeeded", "reason": "Paid", "evidence": "Statement"}
        answer = await lite.call("POST", f"/api/cases/{case['id']}/commands", command, key="bob")
        assert answer.status == 200, answer.body
    await lite.pass_time(61)

    assert "All 2 cases settled" in card.visible_text


async def test_a_person_s_requests_are_counted_apart_for_each_team(lite):
    teams = {"hr": {"workflows": ["hr"], "policies": ["hr"], "connectors": ["hris"]}}
    lite.write_workflows(hr=PAYMENT.replace("connector-id: other", "connector-id: hris"))
    await on_slack(
        lite,
        cards=1,
        teams=teams,
        policies={"hr": {"approvers": ["bob"], "notify": ["slack:C0OPS"]}},
        connectors={"hris": {"type": "http", "url": lite.other.url}},
    )
    for name in ("test", "test", "hr", "hr", "hr"):
        await lite.engine.runs.start(lite.engine.principal(Actor.from_command_line("sam")), name, {})
    await lite.pass_time(3)

    assert sorted(card.visible_text.split()[1] for card in folded_cards(lite)) == ["1", "2"]


async def test_a_card_that_someone_asks_for_is_never_folded(lite):
    await on_slack(lite, cards=1, **policy(notify=["slack:U0ANN"]))
    *_, run = await flood(lite, 3)
    await lite.slack.open_home("U0ANN")
    home = await lite.slack.until(lambda: lite.slack.homes.get("U0ANN"))
    await lite.slack.tap("U0ANN", home, "show", value=(await lite.execution(run))["requestId"])
    await lite.settle()
    await lite.slack.tap("U0ANN", lite.slack.messages("U0ANN")[-1], "approve")

    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_a_flood_s_card_that_was_refused_is_posted_after_a_restart(lite):
    lite.slack.channels["C0OPS"].member = False
    await on_slack(lite)
    await flood(lite, 3)
    (refusal,) = await lite.audit("flood.failed")
    assert "invite the bot" in refusal["problem"]

    lite.slack.channels["C0OPS"].member = True
    await lite.start(**limit(2))
    await lite.pass_time(1)

    assert len(folded_cards(lite)) == 1
