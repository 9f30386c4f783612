"""What every chat platform must do, on each of its transports. `drivers.py` says how to add one."""

import pytest

from nodgate_bot.platforms.registry import PLATFORMS
from tests.contracts.platforms.drivers import DRIVERS
from tests.scenarios.chat.kit import LIVE_TEXT, assert_undecided, copies, gate, policy, tampered
from tests.support.receiver import LOSE_REPLY
from tests.support.rig import eventually, output_of

PAYMENT = gate(message="Pay the rent?\nFor March")
ANN_ALONE = policy(approvers=["ann"])
ENDINGS = {
    200: "Approved · sent",
    400: "Approved · ❌ failed",
    "expire": "Expired with no decision",
    "cancel": "Cancelled",
    LOSE_REPLY: "outcome unknown",
}


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def chat_on_each_database(request, rig):
    driver = request.param(rig)
    yield driver
    assert driver.simulator.warnings == []


async def ask(chat, source=PAYMENT, *, inputs=None, **config):
    """Start the gateway and one run, and wait until its cards are out."""
    await chat.start(source, **config)
    run = await chat.rig.run(**inputs or {})
    await chat.rig.settle()
    return run


async def tap(chat, person, choice="approve", **options):
    """On the newest card that they have."""
    await chat.tap(person, chat.cards(person)[-1], choice, **options)


async def outcome(chat, run):
    return (await chat.rig.settled(run))["outcome"]


async def assert_only_a_proper_tap_decides(chat, run, person="ann"):
    await assert_undecided(chat.rig, run)
    await tap(chat, person)
    assert await outcome(chat, run) == "succeeded"


def test_every_platform_in_the_registry_has_a_driver():
    assert {each.platform for each in DRIVERS} == set(PLATFORMS)


# Posting


async def test_a_card_shows_the_request_and_approving_it_sends_the_write(chat):
    run = await ask(chat, inputs={"cents": 12900})
    (request,) = (await chat.rig.execution(run))["requests"]
    (card,) = chat.cards("ann")
    link = f"{chat.rig.url}/console/requests/{request['id']}"
    for fact in ("Pay the rent?", "For March", "other › pay", "12900", link):
        assert fact in chat.screen("ann")
    assert chat.rig.other.writes == []

    await chat.tap("ann", card, "approve")

    assert output_of(await chat.rig.settled(run), "review")["respondedBy"] == "ann"
    assert [write.json for write in chat.rig.other.writes] == [{"cents": 12900}]


async def test_a_post_whose_reply_is_lost_gives_one_card_whose_ending_is_still_told(chat):
    chat.lose_reply_to_next_post()
    run = await ask(chat, **ANN_ALONE)
    await eventually(chat.is_listening)
    await chat.rig.pass_time(60)
    assert [each["state"] for each in (await copies(chat.rig, run)).values()] == ["posted"]

    await chat.rig.answer(run, "ann")

    assert len(chat.cards("ann")) == 1
    assert "Approved · sent" in chat.screen("ann")


async def test_a_rate_limit_is_shown_and_waited_out(chat):
    chat.limit_next_post()
    run = await ask(chat, **ANN_ALONE)
    await chat.rig.pass_time(20)
    (delivery,) = (await copies(chat.rig, run)).values()
    assert "limiting the rate" in delivery["problem"]
    assert chat.cards("ann") == []

    await chat.rig.pass_time(45)

    assert len(chat.cards("ann")) == 1


async def test_untrusted_text_is_shown_and_can_neither_mention_nor_link_nor_hide(chat):
    source = gate(message="{{ inputs.memo }}\n{{ inputs.memo }}", inputs={"memo": {}})
    memo = f"{LIVE_TEXT} [bank](https://a.example) a\u00adb\u202ec"
    run = await ask(chat, source, inputs={"memo": memo}, **ANN_ALONE)
    assert "a‹U+00AD›b‹U+202E›c" in chat.screen("ann")
    assert "{{ consts.x }}" in chat.screen("ann")

    await chat.rig.answer(run, "ann", approved=True, notes=LIVE_TEXT)

    assert chat.live_text("ann") == []
    assert [write.json for write in chat.rig.other.writes] == [{"memo": memo}]


async def test_each_ending_is_told_and_an_unknown_one_brings_an_alert_with_its_case(chat):
    rig = chat.rig
    await chat.start(PAYMENT.replace("100h", "1h"), **ANN_ALONE)
    rig.other.answer("/pay", 200, 400, LOSE_REPLY)
    for ending, words in ENDINGS.items():
        run = await rig.run()
        await rig.settle()
        card = chat.cards("ann")[-1]
        assert words not in chat.screen("ann")

        if ending == "expire":
            await rig.pass_time(3601)
        elif ending == "cancel":
            await rig.call("POST", f"/api/workflows/executions/{run}/cancel", key="ann")
        else:
            await rig.answer(run, "ann")
        await rig.settle()

        assert words in chat.screen("ann")
        has_alert = f"{rig.url}/console/cases/" in chat.screen("ann")
        assert has_alert == (ending is LOSE_REPLY)
        if chat.redraws_by_itself:
            assert words in card.visible_text
            assert chat.tokens("ann", card) == {}


# Tapping


async def test_rejecting_withholds_the_write_and_the_other_approver_is_told(chat):
    run = await ask(chat)
    await tap(chat, "ann", "reject")
    await chat.rig.pass_time(1)
    assert await outcome(chat, run) == "rejected"
    assert chat.rig.other.writes == []
    assert "ann rejected" in chat.screen("bob")


async def test_a_tap_that_is_repeated_or_delivered_twice_counts_once(chat_on_each_database):
    chat = chat_on_each_database
    rig = chat.rig
    run = await ask(chat, **policy(quorum=2))
    token = chat.tokens("ann", chat.cards("ann")[0])["approve"]
    await tap(chat, "ann", deliveries=2)
    await tap(chat, "ann", token=token)
    await chat.told("ann", "counted|ann approved")
    assert (await rig.settled(run))["status"] == "waiting_for_input"

    await tap(chat, "bob", deliveries=2)

    assert await outcome(chat, run) == "succeeded"
    assert len(await rig.audit("request.voted")) == len(rig.other.writes) == 1


async def test_a_refused_tap_decides_nothing_and_leaves_the_buttons_working(chat, subtests):
    run = await ask(chat, **ANN_ALONE)
    (card,) = chat.cards("ann")

    with subtests.test("a stranger is told, and nobody else sees it"):
        before = chat.screen("ann")
        await chat.tap("eve", card, "approve")
        await chat.told("eve", "not an approver|sent to someone else")
        assert chat.screen("ann") == before

    with subtests.test("an unauthenticated callback"):
        assert await chat.send_unauthenticated_tap("ann", card) in (401, 403, 404)

    with subtests.test("a changed token"):
        changed = tampered(chat.tokens("ann", card)["approve"])
        for token in changed:
            await chat.tap("ann", card, "approve", token=token)
        await eventually(lambda: chat.screen("ann").count("not valid") >= len(changed))

    with subtests.test("an unreachable directory"):
        chat.break_directory()
        await chat.tap("ann", card, "approve")
        await chat.told("ann", "directory")
    chat.simulator.faults.clear()

    await assert_only_a_proper_tap_decides(chat, run)


async def test_an_old_token_decides_nothing_and_brings_a_card_to_confirm(chat):
    run = await ask(chat, **ANN_ALONE)
    await chat.rig.pass_time(3700)
    await tap(chat, "ann")
    await chat.told("ann", "too old")
    fresh = chat.cards("ann")[-1]
    assert "For March" in fresh.visible_text

    await assert_only_a_proper_tap_decides(chat, run)
    await eventually(lambda: not chat.tokens("ann", fresh))


async def test_a_required_choice_must_be_made_and_arrives_as_its_value(chat):
    sizes = {"oneOf": [{"const": 1, "title": "Small"}, {"const": 2, "title": "Large"}]}
    form = gate({"size": {"$ref": "#/$defs/size"}}, ["size"], schema={"$defs": {"size": sizes}})
    run = await ask(chat, form, **ANN_ALONE)
    await tap(chat, "ann")
    await chat.told("ann", "is required|choose an option")
    await assert_undecided(chat.rig, run)

    await tap(chat, "ann", pick="Large")

    assert output_of(await chat.rig.settled(run), "review")["response"] == {"approved": True, "size": 2}


async def test_with_chat_switched_off_old_cards_stop_deciding_and_new_ones_only_link_to_the_console(chat):
    first = await ask(chat, **ANN_ALONE)
    (card,) = chat.cards("ann")
    token = chat.tokens("ann", card)["approve"]
    second = await ask(chat, external_resume={"enabled": False}, **ANN_ALONE)

    await chat.tap("ann", card, "approve", token=token)

    await chat.told("ann", "switched off|decide this in the console")
    await assert_undecided(chat.rig, first)
    request = (await chat.rig.execution(second))["requestId"]
    assert f"{chat.rig.url}/console/requests/{request}" in chat.screen("ann")
    assert not any(chat.tokens("ann", each) for each in chat.cards("ann")[1:])
    assert (await chat.rig.answer(first, "ann"))["outcome"] == "succeeded"


async def test_the_directory_says_who_is_active_and_who_is_in_a_group(chat):
    run = await ask(chat, **policy(approvers=["bob", chat.add_group("cat")]))
    chat.deactivate("bob")
    await chat.rig.pass_time(900)  # the directory's answers are remembered for a while
    await tap(chat, "bob")
    await chat.told("bob", "cannot decide")
    await chat.tap("ann", chat.cards("cat")[0], "approve")
    await chat.told("ann", "not an approver|sent to someone else")
    await assert_only_a_proper_tap_decides(chat, run, "cat")
