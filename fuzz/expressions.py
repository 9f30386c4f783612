"""Templates and conditions: any text gives a result or an ExpressionError."""

import json
from contextlib import suppress

from nodgate_engine.expressions import (
    ExpressionError,
    Pending,
    condition_reads,
    evaluate,
    evaluate_partial,
    render,
    render_partial,
    template_reads,
)
from nodgate_engine.expressions.filters import FILTERS
from nodgate_engine.values import dump_json
from tests.support.paths import DATA

_VALUES = {
    "text": "Ab 报告,c",
    "n": 7,
    "huge": 10**400,
    "real": 1e308,
    "day": "2026-02-28T23:59:59Z",
    "rows": [{"a": 1, "b": [2]}, {"a": "x"}, None, 3],
    "map": {"a": {"b": None}},
}
_CONTEXT = {"now": "2026-01-01T00:00:00Z", "inputs": _VALUES, **_VALUES}
_PREVIEW = _CONTEXT | {"text": Pending("text"), "rows": [Pending("row")], "steps": Pending("steps")}


def _published(kind):
    cases = json.loads((DATA / f"{kind}s.json").read_text(encoding="utf-8"))
    return [case[kind] for case in cases if isinstance(case[kind], str)]


class Templates:
    async def prepare(self, rig):
        uses = ("text | @", "rows | @: 'a'", "n | @: huge", "day | @: '%s %N', real", "real | @: n, 2", "huge | @")
        filtered = ["${{ " + use.replace("@", name) + " }}" for name in FILTERS for use in uses]
        return [text.encode() for text in _published("template") + filtered]

    async def feed(self, data):
        text = data.decode(errors="replace")
        with suppress(ExpressionError):
            template_reads(text)
            dump_json(render(text, _CONTEXT))  # a result has to be stored
        with suppress(ExpressionError):
            render_partial(text, _PREVIEW)


class Conditions:
    async def prepare(self, rig):
        own = ["day > now-1d/d", "rows: {a: 1 or b >= 2}", 'not text: "{{ text }}"', "huge <= 1.5 and ma*: (A* or 7)"]
        return [text.encode() for text in _published("condition") + own]

    async def feed(self, data):
        text = data.decode(errors="replace")
        with suppress(ExpressionError):
            condition_reads(text)
            assert isinstance(evaluate(text, _CONTEXT), bool)
        with suppress(ExpressionError):
            evaluate_partial(text, _PREVIEW)
