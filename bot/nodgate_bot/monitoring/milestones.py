"""One log line for each significant event. They come from committed audit entries, so none tells of a rollback."""

import asyncio
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from nodgate_bot import logs
from nodgate_engine.store.transaction import Entry

# `case.opened` is logged as an error where it happens.
_LEVELS = dict.fromkeys(
    (
        *("run.started", "run.finished"),
        *("request.opened", "request.approved", "request.rejected"),
        *("request.expired", "request.superseded", "request.cancelled"),
        *("operation.succeeded", "operation.accepted", "operation.withheld"),
        *("case.command", "case.closed", "writes.resumed"),
    ),
    "info",
) | dict.fromkeys(("operation.failed", "operation.reconciling", "operation.unknown", "writes.paused"), "warning")
_LEVELS["case.opened"] = "error"
# Not the rest of an entry: it may hold a reason or an error that quotes someone's data.
_FIELDS = ("run", "request", "operation", "case", "workflow", "step", "policy", "status", "outcome")


class Milestones:
    def __init__(self) -> None:
        self._lines: list[dict[str, Any]] = []

    def note(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if (level := _LEVELS.get(entry.kind)) and logs.shows(level):
                if not self._lines:  # transactions that commit together share one write
                    asyncio.get_running_loop().call_soon(self._flush)
                body = from_json(entry.body)
                fields = {name: body[name] for name in _FIELDS if body.get(name) is not None}
                self._lines.append({"event": entry.kind, **fields, "level": level, "timestamp": body["at"]})

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        logs.write_all(lines)
