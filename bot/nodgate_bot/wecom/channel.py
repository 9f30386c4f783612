"""Sends cards to WeCom members, and spends each card's one edit on its final state."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from nodgate_bot.chat.card_text import CardText, alert_lines
from nodgate_bot.chat.wording import Words
from nodgate_bot.wecom import codes
from nodgate_bot.wecom.app_api import AppApi, Refused
from nodgate_bot.wecom.cards import WeComCard
from nodgate_bot.wecom.text import inert
from nodgate_engine.calls import RateLimit
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import Undeliverable
from nodgate_engine.ports import Copy

Pace = Callable[[str, Sequence[RateLimit]], Awaitable[None]]

# WeCom drops the excess and says nothing.
_MEMBER_LIMITS = ((30, 60.0), (1000, 3600.0))
_SILENT_FAILURES = {
    "invaliduser": "WeCom does not know this member, or the app is hidden from them",
    "unlicenseduser": "this member has no API licence",
    "invalidparty": "WeCom does not know this department, or the app is hidden from it",
}


class WeComChannel:
    def __init__(self, api: AppApi, words: Words, pace: Pace) -> None:
        self._api = api
        self._words = words
        self._pace = pace
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def show(self, card: Card, copy: Copy) -> bool:
        text = CardText(card, self._words)
        layout, memo = WeComCard(text), copy.memo
        worth_saying = "said" in memo or copy.retried or card.purpose in ("ask", "result")
        if card.state == "pending" and "said" not in memo:
            await self._offer(layout, copy)
        elif not card.settled or memo.get("said") == text.state or not worth_saying:
            return "said" in memo
        elif not await self._edit(layout, memo):
            await self.say(copy.address, layout.summary())
        memo["said"] = text.state
        return True

    async def tell(self, alert: Alert, address: str) -> None:
        await self.say(address, inert("\n".join(alert_lines(alert, self._words))))

    async def say(self, address: str, text: str) -> None:
        await self._send(address, "text", {"content": text})

    async def _offer(self, layout: WeComCard, copy: Copy) -> None:
        if layout.obstacle:
            return await self.say(copy.address, layout.summary())
        # The full text goes first, so that no button exists before all of it can be read.
        # One request at a time, so that the text above a card is that card's.
        async with self._turns.setdefault(copy.address.casefold(), asyncio.Lock()):
            for part in layout.remaining_text(copy.memo.get("parts", 0)):
                await self.say(copy.address, part)
                copy.memo["parts"] = copy.memo.get("parts", 0) + 1
            return await self._send_card(layout, copy)

    async def _send_card(self, layout: WeComCard, copy: Copy) -> None:
        try:
            sent = await self._send(copy.address, "template_card", layout.template() | {"task_id": copy.id})
            copy.memo["edit_code"] = sent.get("response_code")
        except Refused as refusal:
            if refusal.code != codes.TASK_ID_USED:  # else an earlier try got through, and its edit code is lost
                raise

    async def _edit(self, layout: WeComCard, memo: dict[str, Any]) -> bool:
        """False if the card's one edit is spent, lost or more than 72 hours old."""
        if not memo.get("edit_code"):
            return False
        body = {"agentid": self._api.agent_id, "response_code": memo["edit_code"], "atall": 1}
        try:
            await self._api.call("message/update_template_card", body | {"template_card": layout.template()})
        except Refused:
            edited = False
        else:
            edited = True
        del memo["edit_code"]
        return edited

    async def _send(self, address: str, kind: str, content: dict[str, Any]) -> dict[str, Any]:
        await self._pace(address.casefold(), _MEMBER_LIMITS)
        platform, _, recipient = address.partition(":")
        to = {"toparty" if platform == "wecom-department" else "touser": recipient}
        sent = await self._api.call(
            "message/send", {**to, "agentid": self._api.agent_id, "msgtype": kind, kind: content}
        )
        for field, problem in _SILENT_FAILURES.items():
            if sent.get(field) and (field == "invalidparty" or "touser" in to):
                raise Undeliverable(f"{problem} ({field})")
        return sent
