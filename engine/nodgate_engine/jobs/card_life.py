"""On some platforms a card can be tapped and edited only for so long. One that is wanted for longer is posted afresh.

Each posting is an edition. Beginning the next is recorded before it is posted, so every try at it, on any replica, has
the same number, by which the platform knows a repeat. The old card is closed only once the new one is up, and is kept
up to date while the new one is refused.

All of it is kept in the card's memo, beside the channel's own notes.
"""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from nodgate_engine.cards import Card
from nodgate_engine.errors import CardTooOld, Undeliverable
from nodgate_engine.flood_cards import FloodCard
from nodgate_engine.ports import LIFE, CardPlace, Channel, Clock, RenewingChannel

_AHEAD = 24 * 3600.0
"""A card is renewed this long before its end, so that an outage leaves nobody without one."""
_SOONEST = 24 * 3600.0
"""Nor is it renewed sooner than this after its posting, whatever the platform's clock says of its end."""

_POSTED_AT = "life_posted_at"
_EDITION = "life_edition"
_BEGAN_AT = "life_began_at"
_REPLACED = "life_replaced"
"""The memo of the edition before, until that card has been closed."""
_GIVEN_UP = "life_given_up"


def replaced_memo(memo: dict[str, Any]) -> dict[str, Any]:
    """A copy of that of the edition before. Empty once that card has been closed."""
    return dict(memo.get(_REPLACED, {}))


class CardLife:
    """A view of a memo, which it changes in place."""

    def __init__(self, memo: dict[str, Any], clock: Clock) -> None:
        self._memo = memo
        self._clock = clock
        self.is_too_old = False
        """The platform has just refused news for the card's age."""

    @property
    def edition(self) -> int:
        return int(self._memo.get(_EDITION, 0))

    @property
    def has_begun(self) -> bool:
        """A card with a limited life has been posted here."""
        return LIFE in self._memo or self.edition > 0

    @property
    def is_over(self) -> bool:
        """It has been given up, and nothing is left to close."""
        return _GIVEN_UP in self._memo and _REPLACED not in self._memo

    def of_this_edition(self, first: CardPlace) -> CardPlace:
        return replace(first, edition=self.edition, created_at=self._memo.get(_BEGAN_AT, first.created_at))

    def renewal_at(self, wanted_until: float) -> float:
        """Never, if the card lasts for as long as it is wanted."""
        ends_at: float = self._memo.get(LIFE, math.inf)
        if wanted_until <= max(ends_at, self._clock()):
            return math.inf
        return max(ends_at - _AHEAD, float(self._memo[_POSTED_AT]) + _SOONEST)

    def renew(self) -> None:
        """Begin the next edition. The channel finds none of its notes, and so posts."""
        following: dict[str, Any] = {_EDITION: self.edition + 1, _BEGAN_AT: self._clock()}
        if not self.is_too_old:
            following[_REPLACED] = {key: value for key, value in self._memo.items() if key != _REPLACED}
        self._memo.clear()
        self._memo.update(following)

    def give_up(self) -> None:
        """Have the card closed with none to follow it, as another already stands for it."""
        self.renew()
        self._memo[_GIVEN_UP] = True

    async def show(
        self, channel: Channel, card: Card | FloodCard, place: CardPlace, show: Callable[[CardPlace], Awaitable[bool]]
    ) -> bool:
        """Call `show` for the present edition, and then close the edition before."""
        was_up = LIFE in self._memo
        try:
            is_shown = _GIVEN_UP in self._memo or await show(self.of_this_edition(place))
        except CardTooOld:
            if not was_up:  # the next would fare no better, and they would be posted without end
                raise
            self.is_too_old = True
            return False
        except Undeliverable:
            await self._keep_up_replaced(place, show)
            raise
        finally:
            if LIFE in self._memo:
                self._memo.setdefault(_POSTED_AT, self._clock())
        if is_shown:
            if old := self._place_of_replaced(place):
                with suppress(Undeliverable):  # as when someone has deleted it
                    await cast(RenewingChannel, channel).retire(card, old)
            self._memo.pop(_REPLACED, None)
        return is_shown

    async def _keep_up_replaced(self, place: CardPlace, show: Callable[[CardPlace], Awaitable[bool]]) -> None:
        if old := self._place_of_replaced(place):
            try:
                with suppress(Undeliverable):
                    await show(old)
            finally:
                self._memo[_REPLACED] = old.memo

    def _place_of_replaced(self, place: CardPlace) -> CardPlace | None:
        """None unless the card before this one can still be changed."""
        old = replaced_memo(self._memo)
        if not old or self._clock() >= old[LIFE]:
            return None
        return CardLife(old, self._clock).of_this_edition(replace(place, memo=old))
