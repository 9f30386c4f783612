"""Announces a request through a chat webhook, which can show no buttons and cannot be redrawn."""

from collections.abc import Awaitable, Callable, Sequence

from nodgate_bot.connectors.registry import ConnectorRegistry
from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom.webhook import WeComWebhook
from nodgate_bot.words import Words
from nodgate_engine.calls import RateLimit
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import StepError, TryLater, Undeliverable
from nodgate_engine.expressions.masks import REDACTED
from nodgate_engine.ports import CardPlace

_TIMEOUT = 15.0
_LONGEST = 1500
# The markup is in the template, as a value's own would be escaped. Added after clipping, so it is never cut.
_SLACK_LINK = "\n<{{ link }}|{{ label }}>"
_WECOM_LINK = "\n{{ label }}: {{ link }}"


class WebhookChannel:
    def __init__(
        self, connectors: ConnectorRegistry, words: Words, pace: Callable[[str, Sequence[RateLimit]], Awaitable[None]]
    ) -> None:
        self._connectors = connectors
        self._words = words
        self._pace = pace

    async def show(self, card: Card, copy: CardPlace) -> bool:
        text = CardText(card, self._words)
        if copy.memo.get("said") == text.label or (card.state != "pending" and not card.settled):
            return "said" in copy.memo
        details = [text.evidence, text.origin, card.run_id] if card.state == "pending" else text.status[1:]
        await self._say(copy.address, "\n".join(filter(None, [f"{text.label}: {text.title}", *details])), card.link)
        copy.memo["said"] = text.label
        return True

    async def tell(self, alert: Alert, address: str) -> None:
        *lines, _where_to_go = alert_lines(alert, self._words)
        await self._say(address, "\n".join(lines), alert.link)

    async def _say(self, address: str, text: str, link: str) -> None:
        name = address.partition(":")[2]
        try:
            to_wecom = isinstance(self._connectors.flavour(name), WeComWebhook)
            said = "{{ text }}" + ((_WECOM_LINK if to_wecom else _SLACK_LINK) if link else "")
            body = {"msgtype": "text", "text": {"content": said}} if to_wecom else {"text": said}
            context: dict[str, object] = {"text": clip(text, _LONGEST, utf8_length), "name": name}
            context |= {"link": link, "label": self._words("open"), REDACTED: False}
            call = self._connectors.prepare(
                "{{ name }}", "http" if to_wecom else "slack", {"method": "POST", "body": body}, context
            )
        except StepError as error:
            raise Undeliverable(str(error)) from None
        await self._pace(call.lane, call.rate_limits)
        reply = await self._connectors.send(call, 0, None, _TIMEOUT, None)
        if reply.verdict == "refused":
            raise Undeliverable(reply.problem)
        if reply.verdict not in ("succeeded", "accepted"):
            raise TryLater(reply.problem, reply.retry_after)
