"""What the other systems say really happened, to set beside the gateway's own account."""

from collections.abc import Callable
from dataclasses import dataclass

from .company import Platforms


@dataclass(frozen=True)
class Line:
    action: str
    detail: str
    undoes: bool = False


@dataclass(frozen=True)
class Ledger:
    title: str
    read: Callable[[Platforms], list[Line]]


def _shop(platforms: Platforms) -> list[Line]:
    return [
        Line(entry.action, f"{entry.cents} cents" if entry.cents else entry.order, bool(entry.undoes))
        for entry in platforms.shop.ledger
    ]


def _fleet(platforms: Platforms) -> list[Line]:
    return [Line(action.name, action.host) for action in platforms.fleet.ledger]


SHOP = Ledger("The shop's ledger", _shop)
FLEET = Ledger("The fleet's ledger", _fleet)
