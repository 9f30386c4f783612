"""Stores the bulk of a large answer in one row of `run_texts`, to which the run's records refer. See bulk.py."""

import re
from collections import OrderedDict
from typing import Any, Protocol

from pydantic_core import from_json
from sqlalchemy import Executable, bindparam, insert, select

from nodgate_engine import bulk, long_work
from nodgate_engine.bulk import Bulk
from nodgate_engine.store import large_turns
from nodgate_engine.store.tables import REFERENCE_MARK, run_texts
from nodgate_engine.values import BulkFound

_MOST_KEPT = 20 * 1024 * 1024
"""In characters of JSON."""
_ENDING = f" bulk{REFERENCE_MARK}"
_REFERENCE = re.compile(f"{REFERENCE_MARK}([^ {REFERENCE_MARK}]+) (bulk-[0-9a-f]+){_ENDING}")

_THIS = (run_texts.c.run_id == bindparam("run_id")) & (run_texts.c.digest == bindparam("digest"))
_ADD = insert(run_texts)
_IS_STORED = select(run_texts.c.digest).where(_THIS)
_LOAD = select(run_texts.c.text).where(_THIS)

_parsed: OrderedDict[tuple[str, str], Bulk] = OrderedDict()
"""Those used last, by run and digest. A digest names one value for ever, so none goes stale."""


class Statements(Protocol):
    """What this needs of a `Tx`, which itself builds on this module."""

    def execute(self, statement: Executable, /, **params: Any) -> object: ...

    def row(self, statement: Executable, /, **params: Any) -> dict[str, Any] | None: ...


def dump(tx: Statements, run_id: str, value: Any) -> str:
    """The value's JSON, with a reference in place of each bulk."""
    json, found = bulk.dump_around(value)
    return found.filled_in(json, lambda each: _store(tx, run_id, each)) if found else json


def with_stand_ins(tx: Statements, json: str) -> tuple[str, BulkFound]:
    """Stored JSON with a string for each reference to a bulk, and those. Raises ValueError if one is missing."""
    found = BulkFound()
    if _ENDING in json:
        json = _REFERENCE.sub(lambda match: f'"{found.stand_in_for(_load(tx, match[1], match[2]))}"', json)
    return json, found


def parse(json: str, found: BulkFound) -> Any:
    """The value, from what `with_stand_ins` gave."""

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(filled, value))
        if isinstance(value, str) and value.startswith(found.STAND_IN):
            return found[int(value.removeprefix(found.STAND_IN))]
        return value

    return filled(from_json(json)) if found else from_json(json)


def forget(run_id: str) -> None:
    for key in [key for key in _parsed if key[0] == run_id]:
        del _parsed[key]


def _store(tx: Statements, run_id: str, value: Bulk) -> str:
    digest = f"bulk-{value.digest}"
    if tx.row(_IS_STORED, run_id=run_id, digest=digest) is None:
        large_turns.weigh(len(value.json))
        tx.execute(_ADD, run_id=run_id, digest=digest, text=value.json)
    _keep(run_id, digest, value)
    return f"{REFERENCE_MARK}{run_id} {digest}{_ENDING}"


def _load(tx: Statements, run_id: str, digest: str) -> Bulk:
    value = _parsed.get((run_id, digest))
    if value is None:
        large_turns.weigh(bulk.LEAST)
        row = tx.row(_LOAD, run_id=run_id, digest=digest)
        if row is None:
            raise ValueError(f"a value of execution {run_id} is missing from the table `run_texts`")
        value = long_work.result(lambda: ("bulk", run_id, digest), lambda: bulk.of_json(row["text"]), is_long=True)
    _keep(run_id, digest, value)
    return value


def _keep(run_id: str, digest: str, value: Bulk) -> None:
    _parsed[run_id, digest] = value
    _parsed.move_to_end((run_id, digest))
    while sum(len(each.json) for each in _parsed.values()) > _MOST_KEPT:
        _parsed.popitem(last=False)
