"""A card as it was posted, for someone in chat who asks for more of it than its buttons."""

from typing import Any, NamedTuple

from nodgate_engine.approvals import deliveries, paused_cards, real_values, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.cards import Card
from nodgate_engine.jobs.card_life import replaced_memo
from nodgate_engine.people import Actor, platform_of
from nodgate_engine.store import Tx


class PostedCard(NamedTuple):
    card: Card
    """Without tokens."""
    memo: dict[str, Any]
    """The channel's own notes, which say where it is."""
    replaced_memo: dict[str, Any]
    """That of the edition before, for as long as its card still stands."""


def find(tx: Tx, rules: Rules, actor: Actor, delivery_id: str) -> PostedCard | None:
    """None unless it was posted on their platform, and to a shared place or to them."""
    delivery = _before_them(tx, rules, actor, delivery_id)
    if delivery is None:
        return None
    request = requests.load(tx, delivery.request_id)
    card = deliveries.draw(rules, (), request, None, tx.now, real_values.load(tx, request))
    card = paused_cards.mark(tx, request, card)
    return PostedCard(card, delivery.memo, replaced_memo(delivery.memo))


def redraw(tx: Tx, rules: Rules, actor: Actor, delivery_id: str) -> None:
    """Have its channel look at it again, if they could `find` it."""
    if delivery := _before_them(tx, rules, actor, delivery_id):
        caller = requests.load(tx, delivery.request_id).question.requester
        deliveries.look_again_by(tx, delivery, caller, tx.now)


def _before_them(tx: Tx, rules: Rules, actor: Actor, delivery_id: str) -> Delivery | None:
    delivery = deliveries.load(tx, delivery_id)
    if delivery is None or not actor.in_chat or platform_of(delivery.address) != actor.via:
        return None
    if delivery.personal and delivery.address.casefold() not in rules.identify(actor.principal).spellings:
        return None
    return delivery
