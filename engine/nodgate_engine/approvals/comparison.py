"""Compares a write with what the card showed of it."""

import re
from collections.abc import Iterator

from nodgate_engine.approvals.requests import Request
from nodgate_engine.calls import Call
from nodgate_engine.cards import Action, Change
from nodgate_engine.expressions.wildcards import fits

# Quotes go with a slot that fills them, since it may become a number or a map.
_SLOT = re.compile(r'"⟦[^⟦⟧]*⟧"|⟦[^⟦⟧]*⟧')


def differences(request: Request, step: str, call: Call, target: str) -> Iterator[Change]:
    """How a write differs from all that the card showed for its step."""
    shown = [action for action in request.intent.actions if action.step == step]
    if call.target != target or (shown and all(action.target != target for action in shown)):
        yield Change(kind="target", name=call.connector or call.where)
    elif not any(_shows(action, call) for action in shown):
        yield Change(kind="action", name=step)


def _shows(action: Action, call: Call) -> bool:
    return (
        (action.connector, action.target, action.method) == (call.connector, call.target, call.method)
        and action.headers.keys() == call.headers.keys()
        and all(_fills(action.headers[name], value) for name, value in call.headers.items())
        and _fills(action.where, call.where)
        and _fills(action.text, call.text)
        and all(any(_fills(shown, mention) for shown in action.mentions) for mention in call.mentions)
    )


def _fills(shown: str, actual: str) -> bool:
    """Whether `actual` is `shown` with some text in each slot."""
    return fits(actual, _SLOT.split(shown))
