"""A shop's stock, payment and shipping systems, with a ledger of what really happened.

Only the stock system honours `Idempotency-Key`. A charge, refund or shipment that is sent twice happens twice.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from nodgate_bot.sandbox.server import Answer, Json, Server, json_object

_Rule = Callable[[Json], Answer]
_MISSING = Answer({"error": "not_found"}, 404)


@dataclass
class Entry:
    """One line of the ledger."""

    id: str
    action: str
    """reserve, release, charge, refund, ship or cancel-shipment."""
    order: str
    key: str | None
    cents: int = 0
    undoes: str | None = None


class Shop(Server):
    """Faults go by the names order, reserve, release, charge, lookup, refund, ship and cancel-shipment.

    An "error" fault is a 422 that carries its code.
    """

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        super().__init__(now, rate_limits=False)
        self.orders: dict[str, Json] = {}
        self.ledger: list[Entry] = []
        self._with_id: dict[str, Entry] = {}
        self._first_with_key: dict[tuple[str, str | None], Entry] = {}

    def add_order(self, order: str, cents: int) -> None:
        self.orders[order] = {"id": order, "cents": cents}

    def history(self, order: str) -> list[str]:
        """The actions that took effect on an order, oldest first."""
        return [entry.action for entry in self.ledger if entry.order == order]

    def entries(self, action: str) -> list[Entry]:
        return [entry for entry in self.ledger if entry.action == action]

    def _routes(self) -> list[web.RouteDef]:
        rules: list[tuple[str, str, str, _Rule]] = [
            ("order", "GET", "/orders/{id}", self._order),
            ("reserve", "POST", "/reservations", self._reserve),
            ("release", "DELETE", "/reservations/{id}", self._release),
            ("charge", "POST", "/charges", self._charge),
            ("lookup", "GET", "/charges/by-key/{id}", partial(self._look_up, "charge")),
            ("refund", "POST", "/refunds", self._refund),
            ("lookup", "GET", "/refunds/by-key/{id}", partial(self._look_up, "refund")),
            ("ship", "POST", "/shipments", partial(self._add_entry, "ship")),
            ("cancel-shipment", "POST", "/shipments/{id}/cancel", self._cancel_shipment),
        ]
        return [self._route(*rule) for rule in rules]

    def _route(self, name: str, verb: str, path: str, rule: _Rule) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            body = json_object(await request.read()) or {}
            arguments = body | dict(request.match_info) | {"key": request.headers.get("Idempotency-Key")}
            return await self._serve(request, name, arguments, partial(rule, arguments), _refusal)

        return web.route(verb, path, handle)

    def _order(self, arguments: Json) -> Answer:
        order = self.orders.get(arguments["id"])
        return Answer(dict(order)) if order else _MISSING

    def _reserve(self, arguments: Json) -> Answer:
        earlier = self._by_key("reserve", arguments["key"])
        return _receipt(earlier) if earlier else self._add_entry("reserve", arguments)

    def _release(self, arguments: Json) -> Answer:
        earlier = self._by_key("release", arguments["key"])
        return _receipt(earlier) if earlier else self._undo("reserve", arguments["id"], "release", arguments)

    def _charge(self, arguments: Json) -> Answer:
        cents = arguments.get("cents")
        return (
            self._add_entry("charge", arguments, cents)
            if type(cents) is int and cents > 0
            else _refusal("invalid_cents")
        )

    def _refund(self, arguments: Json) -> Answer:
        return self._undo("charge", arguments.get("charge"), "refund", arguments)

    def _cancel_shipment(self, arguments: Json) -> Answer:
        return self._undo("ship", arguments["id"], "cancel-shipment", arguments)

    def _look_up(self, action: str, arguments: Json) -> Answer:
        entry = self._by_key(action, arguments["id"])
        return _receipt(entry, status=200) if entry else _MISSING

    def _by_key(self, action: str, key: str | None) -> Entry | None:
        return self._first_with_key.get((action, key)) if key else None

    def _add_entry(self, action: str, arguments: Json, cents: int = 0, undoes: str | None = None) -> Answer:
        order = arguments.get("order")
        if not isinstance(order, str) or order not in self.orders:
            return _refusal("unknown_order")
        entry = Entry(self.new_id(f"{action}-"), action, order, arguments["key"], cents, undoes)
        self.ledger.append(entry)
        self._with_id[entry.id] = entry
        self._first_with_key.setdefault((action, entry.key), entry)
        return _receipt(entry)

    def _undo(self, done: str, entry_id: object, action: str, arguments: Json) -> Answer:
        original = self._with_id.get(str(entry_id))
        if original is None or original.action != done:
            return _MISSING
        return self._add_entry(action, arguments | {"order": original.order}, original.cents, original.id)


def _receipt(entry: Entry, status: int = 201) -> Answer:
    return Answer({"id": entry.id, "order": entry.order, "cents": entry.cents, "state": "settled"}, status)


def _refusal(code: str) -> Answer:
    return Answer({"error": code}, 422)
