"""Compares a write with what the card showed of it."""

from collections.abc import Iterator

from nodgate_engine import slots
from nodgate_engine.approvals.requests import Request
from nodgate_engine.approvals.shown_actions import slots_of
from nodgate_engine.calls import Call
from nodgate_engine.cards import Action, Change
from nodgate_engine.expressions.wildcards import fits
from nodgate_engine.slots import Slot


def differences(request: Request, step: str, call: Call, target: str) -> Iterator[Change]:
    """How a write differs from all that the card showed for its step."""
    shown = [action for action in request.intent.actions if action.step == step]
    if call.target != target or (shown and all(action.target != target for action in shown)):
        yield Change(kind="target", name=call.connector or call.where)
    elif not any(_shows(*each, call) for each in zip(shown, slots_of(request.intent, shown), strict=True)):
        yield Change(kind="action", name=step)


def _shows(action: Action, its_slots: tuple[Slot, ...], call: Call) -> bool:
    where, headers, text, mentions = (
        slots.restored(action, field, its_slots) for field in ("where", "headers", "text", "mentions")
    )
    # The first release listed no mentions for some calls, though their text showed them.
    unlisted = [each for each in call.mentions if action.slots is not None or f"<{each}" not in call.text]
    return (
        (action.connector, action.target, action.method) == (call.connector, call.target, call.method)
        and headers.keys() == call.headers.keys()
        and all(_fills(headers[name], value) for name, value in call.headers.items())
        and _fills(where, call.where)
        and _fills(text, call.text)
        and all(any(_fills(shown, mention) for shown in mentions) for mention in unlisted)
    )


def _fills(shown: str, actual: str) -> bool:
    """Whether `actual` is `shown` with some text in each slot."""
    return fits(actual, slots.fixed_stretches(shown))
