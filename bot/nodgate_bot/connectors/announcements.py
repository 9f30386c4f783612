"""Announces a request through a chat webhook, which can show no buttons and cannot be redrawn."""

from nodgate_bot.connectors import ConnectorRegistry
from nodgate_bot.platforms.card_parts import drawn_aside
from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.flood_text import FloodText
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.words import Words
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import StepError, TryLater, Undeliverable
from nodgate_engine.expressions.rendering import REDACTED
from nodgate_engine.flood_cards import FloodCard
from nodgate_engine.people import Address
from nodgate_engine.ports import CardPlace, Share

_TIMEOUT = 15.0
_LONGEST = 1500


class WebhookChannel:
    """The channel of the addresses `connector:NAME`. It says that a request has opened, and how it ended."""

    def __init__(self, connectors: ConnectorRegistry, words: Words) -> None:
        self._connectors = connectors
        self._words = words

    async def show(self, card: Card, place: CardPlace) -> bool:
        text = CardText(card, self._words, is_redrawn=False)
        outcome_is_near = card.state != "pending" and not card.settled  # so one message can tell both
        if place.memo.get("said") == text.label or outcome_is_near:
            return "said" in place.memo
        if "said" not in place.memo and place.is_too_late:
            return False
        if "said" in place.memo and await place.fold_ending():
            place.memo["said"] = text.label
            return True
        details = text.status[1:]
        if text.is_open:
            details = [
                await drawn_aside(card, lambda: text.evidence),
                text.amount.line,
                text.origin,
                text.editors,
                *text.paused,
                card.run_id,
            ]
        lines = filter(None, [f"{text.label}: {text.title}", *details])
        await self._say(place.address, "\n".join(lines), card.link, place.share)
        place.memo["said"] = text.label
        return True

    async def show_flood(self, card: FloodCard, place: CardPlace) -> bool:
        text = FloodText(card, self._words)
        if text.is_worth_a_message(place.memo):
            await self._say(place.address, "\n".join([text.title, *text.unchanging_lines]), card.link, place.share)
            text.note_message(place.memo)
        return True

    async def tell(self, alert: Alert, address: str, share: Share) -> None:
        *lines, _where_to_go = alert_lines(alert, self._words)
        await self._say(address, "\n".join(lines), alert.link, share)

    async def _say(self, address: str, text: str, link: str, share: Share) -> None:
        name = Address.of(address).id
        context = {
            "name": name,
            "text": clip(text, _LONGEST, utf8_length),  # the link is added after this, so it is never cut
            "link": link,
            "label": self._words("open"),
            REDACTED: False,
        }
        try:
            chat = self._connectors.announcement_format(name)
            params = {"method": "POST", "body": chat.announcement(with_link=bool(link))}
            call = self._connectors.prepare("{{ name }}", chat.step_kind or "http", params, context)
        except StepError as error:
            raise Undeliverable(str(error)) from None
        await share.pace(call.lane, call.rate_limits)
        reply = await self._connectors.send(call, 0, None, _TIMEOUT, None)
        if reply.verdict == "refused":
            raise Undeliverable(reply.problem)
        if reply.verdict not in ("succeeded", "accepted"):
            raise TryLater(reply.problem, reply.retry_after)
