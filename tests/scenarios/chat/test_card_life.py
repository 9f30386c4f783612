"""Requests that outlive their cards, on a made-up platform whose cards last ten days. It takes Slack's addresses."""

import asyncio
from dataclasses import dataclass

import pytest

from nodgate_bot.app import serving
from nodgate_bot.platforms.slack import platform
from nodgate_bot.reload.files import load_at_start
from nodgate_engine.errors import CardTooOld, TryLater, Undeliverable
from nodgate_engine.people import Actor, Address
from tests.scenarios.chat.downtime import DAY, be_down_for
from tests.scenarios.floods.kit import PAYMENT, cancel, flood, on_slack
from tests.scenarios.keys.kit import reinstate, suspend
from tests.support.rig import eventually

LIFE = 10 * DAY


@dataclass
class Posted:
    says: str
    tokens: dict
    ends_at: float


class ShortLived:
    """The channel, and the chat that it posts to. A post that repeats an earlier one's key makes no second card."""

    def __init__(self, rig):
        self.rig = rig
        self.cards = {}
        self.posts = 0
        self.life = LIFE
        self.after_post = None
        self.before_retiring = None

    @property
    def screen(self):
        return [card.says for card in self.cards.values()]

    async def show(self, card, place):
        if "key" not in place.memo and place.is_too_late:
            return False
        return await self._put(card.state, card.tokens, place)

    async def show_flood(self, card, place):
        return await self._put(f"{card.counts.waiting} wait", {}, place)

    async def retire(self, card, old):
        if self.before_retiring:
            self.before_retiring()
        assert self.rig.clock() < self.cards[old.memo["key"]].ends_at
        self._edit("see below", {}, old)

    async def _put(self, says, tokens, place):
        if "key" not in place.memo:
            key = f"{place.id} {place.edition}"
            self.posts += 1
            self.cards.setdefault(key, Posted(says, tokens, self.rig.clock() + self.life))
            if self.after_post:
                await self.after_post()
            place.memo["key"] = key
            place.lasts_until(self.cards[key].ends_at)
        self._edit(says, tokens, place)
        return True

    def _edit(self, says, tokens, place):
        card = self.cards[place.memo["key"]]
        if card.says == says and self.life:
            return
        if self.rig.clock() >= card.ends_at:
            raise CardTooOld("the card is too old")
        card.says = says
        card.tokens = tokens


@pytest.fixture
def start(monkeypatch):
    async def start(rig, timeout="60d", chat=None, **config):
        chat = chat or ShortLived(rig)
        monkeypatch.setattr(platform, "SlackChannel", lambda *_: chat)
        await on_slack(rig, source=PAYMENT.replace("3h", timeout), **config)
        return chat

    return start


async def approve(rig, card):
    bob = rig.engine.principal(Actor.from_chat(Address("slack", "", "U0BOB"), "a test"))
    await rig.engine.requests.tap(bob, card.tokens["approve"])
    await rig.settle()


async def test_a_day_before_its_end_a_card_is_replaced_by_one_that_decides(rig, start):
    chat = await start(rig)
    (run,) = await flood(rig, 1)

    await rig.pass_time(9 * DAY - 60)
    assert chat.screen == ["pending"]
    await rig.pass_time(120)
    assert chat.screen == ["see below", "pending"]
    await approve(rig, [*chat.cards.values()][-1])

    assert (await rig.finished(run))["outcome"] == "succeeded"
    assert chat.screen == ["see below", "approved"]
    assert [entry["kind"] for entry in await rig.audit() if entry["kind"].startswith("card.")] == [
        "card.posted",
        "card.renewed",
        "card.posted",
    ]


async def test_a_very_long_request_has_one_live_card_until_it_ends(lite, start):
    chat = await start(lite, "30d")
    await flood(lite, 1)

    await lite.pass_time(3 * DAY + 60, times=16)

    assert chat.screen == ["see below"] * 3 + ["expired"]


async def test_a_card_that_outlasts_its_request_is_not_renewed(lite, start):
    chat = await start(lite, "230h")
    await flood(lite, 1)

    await lite.pass_time(9 * DAY + 60)
    await lite.pass_time(15 * 3600)

    assert chat.screen == ["expired"]


async def test_a_decided_card_is_not_renewed(lite, start):
    chat = await start(lite)
    (run,) = await flood(lite, 1)
    await lite.answer(run)

    await lite.pass_time(9 * DAY + 60, times=2)

    assert chat.screen == ["approved"]


async def test_a_card_that_died_while_the_gateway_was_down_gets_one_successor(rig, start):
    chat = await start(rig)
    await flood(rig, 1)

    await be_down_for(rig, 35 * DAY)

    assert chat.screen == ["pending", "pending"]
    assert not await rig.audit("card.failed")


async def test_an_ending_after_the_cards_life_is_told_on_a_new_card(rig, start):
    chat = await start(rig, "12d")
    await flood(rig, 1)

    await be_down_for(rig, 13 * DAY)

    assert chat.screen == ["pending", "expired"]


async def test_a_gateway_that_dies_on_posting_the_fresh_card_posts_no_other(rig, start):
    chat = await start(rig)
    (run,) = await flood(rig, 1)

    async def die():
        chat.after_post = None
        raise asyncio.CancelledError  # nothing of this try is recorded

    chat.after_post = die
    rig.clock.ahead += 9 * DAY + 60
    rig.engine.worker.wake()
    await eventually(lambda: chat.posts == 2)
    assert (await rig.resume(run)).status == 200
    await be_down_for(rig, 120)

    assert chat.posts == 3
    assert chat.screen == ["see below", "approved"]


async def test_two_replicas_post_each_fresh_card_once(rig, start):
    if rig.database.startswith("sqlite"):
        pytest.skip("SQLite serves one gateway")
    chat = await start(rig, cards=30)
    await flood(rig, 6)

    async with serving(await load_at_start(rig.write_config()), rig.clock) as other:
        rig.clock.ahead += 9 * DAY + 60
        other.engine.worker.wake()
        rig.engine.worker.wake()
        await rig.settle()

    assert chat.posts == 12
    assert chat.screen == ["see below"] * 6 + ["pending"] * 6


async def test_the_old_card_keeps_its_buttons_until_the_fresh_one_is_known_to_be_up(lite, start):
    chat = await start(lite)
    await flood(lite, 1)

    async def lose_the_reply():
        raise TryLater("no reply")

    chat.after_post = lose_the_reply
    await lite.pass_time(9 * DAY + 60)
    assert chat.screen[0] == "pending"
    chat.after_post = None
    await lite.pass_time(600)

    assert chat.screen == ["see below", "pending"]


@pytest.mark.parametrize(("failure", "old_card"), [(TryLater("busy"), "see below"), (Undeliverable("gone"), "pending")])
async def test_a_failure_to_close_the_old_card_costs_no_further_card(lite, start, failure, old_card):
    chat = await start(lite)
    await flood(lite, 1)

    def fail_once():
        chat.before_retiring = None
        raise failure

    chat.before_retiring = fail_once
    await lite.pass_time(9 * DAY + 60)
    await lite.pass_time(600)

    assert (chat.screen, chat.posts) == ([old_card, "pending"], 2)
    assert not await lite.audit("card.failed")


async def test_a_card_that_a_reminder_has_followed_is_closed_without_a_successor(lite, start):
    chat = await start(lite, policies={"default": {"remind": {"every": "7d"}}})
    (run,) = await flood(lite, 1)

    await lite.pass_time(7 * DAY + 60)
    await lite.pass_time(2 * DAY)
    await lite.answer(run)

    assert chat.screen == ["see below", "approved"]


async def test_someone_who_is_suspended_gets_their_fresh_card_once_they_are_back(lite, start):
    chat = await start(lite, policies={"default": {"notify": ["slack:approvers"]}})
    await flood(lite, 1)
    await suspend(lite, "person", "bob")

    await lite.pass_time(11 * DAY)
    assert chat.posts == 3  # Ann's two, and Bob's first
    await reinstate(lite, "person", "bob")
    await lite.pass_time(3600)

    assert chat.posts == 4


async def test_a_card_that_is_too_old_as_soon_as_it_is_posted_fails(lite, start):
    chat = await start(lite, "1h")
    chat.life = 0

    await flood(lite, 1)

    assert chat.posts == 1
    assert len(await lite.audit("card.failed")) == 1


async def test_a_platform_whose_clock_is_far_behind_gets_one_card_a_day_at_most(lite, start):
    chat = await start(lite)
    chat.life = 60
    await flood(lite, 1)

    await lite.pass_time(13 * 3600, times=3)

    assert chat.posts == 2


async def test_a_floods_card_is_renewed_for_as_long_as_any_of_it_waits(rig, start):
    chat = await start(rig, cards=1)
    single, *folded = await flood(rig, 3)
    await cancel(rig, [single])

    await rig.pass_time(9 * DAY + 60, times=2)
    await cancel(rig, folded)
    await rig.pass_time(9 * DAY + 60, times=2)

    assert chat.screen == ["cancelled", "see below", "see below", "0 wait"]


async def test_a_flood_of_reminders_does_not_come_back_to_tell_its_ending(lite, start):
    chat = await start(lite, "25d", cards=1, policies={"default": {"remind": {"every": "13d"}}})
    await flood(lite, 3)
    await lite.pass_time(13 * DAY + 60)
    await lite.pass_time(60)
    assert chat.screen.count("2 wait") == 3  # the first, its successor, and the reminders'

    await lite.pass_time(12 * DAY)
    await lite.pass_time(60)

    assert chat.screen.count("0 wait") == 1


async def test_a_flood_that_ends_after_its_cards_life_says_so_on_a_new_one(lite, start):
    chat = await start(lite, "12d", cards=1)
    single, *_ = await flood(lite, 3)
    await cancel(lite, [single])

    await be_down_for(lite, 13 * DAY)
    await lite.pass_time(60)

    assert chat.screen == ["cancelled", "2 wait", "0 wait"]
