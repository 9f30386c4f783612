"""Stores a long text once for its run, however many of the run's records hold it.

A draft is an input, a part of the question, a part of the frozen write, and so on. In the stored JSON of each, a
reference stands in its place. `Tx.rows` puts the text back before the JSON is parsed, so nothing above the store sees
a reference, and a seal covers the text itself.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

from sqlalchemy import ColumnElement, Text, bindparam, delete, exists, func, select, text, type_coerce

from nodgate_engine.store import bulk_rows, large_turns
from nodgate_engine.store.tables import REFERENCE_MARK, Packed, run_texts
from nodgate_engine.values import dump_json, sha256

LONG = 4096
"""In characters of JSON. A shorter text is not worth a row, and a statement to read it."""
_MARGIN = 200
"""The two ends of a text stay in each record, as one may have trimmed it, or taken its first line for a title."""
_MOST_SOUGHT = 8
"""How many of a run's texts one transaction looks for in the records that it writes."""

_ADD = text("INSERT INTO run_texts (run_id, digest, text) VALUES (:run_id, :digest, :text) ON CONFLICT DO NOTHING")
_OF_RUN = run_texts.c.run_id == bindparam("run_id")
_LOAD = select(run_texts.c.text).where(_OF_RUN, run_texts.c.digest == bindparam("digest"))
_DELETE = delete(run_texts).where(_OF_RUN)


class LongText:
    """A stretch of JSON, with its escapes."""

    def __init__(self, run_id: str, digest: str, stretch: str) -> None:
        self._name = f"{run_id} {digest}"
        self._stretch = stretch

    @cached_property
    def _escaped(self) -> str:
        """As it is in a text that is itself JSON, such as the body of a call."""
        return dump_json(self._stretch)[1:-1]

    def spelt(self, spelling: str) -> str:
        return self._escaped if spelling == "escaped" else self._stretch

    def taken_out_of(self, json: str) -> str:
        for spelling in ("plain", "escaped"):
            if len(json) >= len(self._stretch):
                json = json.replace(self.spelt(spelling), f"{REFERENCE_MARK}{self._name} {spelling}{REFERENCE_MARK}")
        return json


class TextStore(bulk_rows.Statements, Protocol):
    """A `Tx`, with the texts that it has read or stored."""

    long_texts: dict[str, dict[str, LongText]]


def pack(tx: TextStore, run_id: str, value: Any) -> Packed:
    """A value for a JSON column of this run's. Retention must overwrite that column, as it removes the texts."""
    return Packed(pack_json(tx, run_id, bulk_rows.dump(tx, run_id, value)))


def pack_json(tx: TextStore, run_id: str, json: str) -> str:
    if len(json) <= LONG:
        return json
    known = tx.long_texts.setdefault(run_id, {})
    for each in islice(known.values(), _MOST_SOUGHT):
        json = each.taken_out_of(json)
    while len(known) < _MOST_SOUGHT:
        # The shortest comes first, as the others may hold it.
        stretch = min(_long_stretches(json), key=len, default="")[_MARGIN:-_MARGIN]
        if not stretch:
            break
        digest = sha256(stretch)
        tx.execute(_ADD, run_id=run_id, digest=digest, text=stretch)
        known[digest] = LongText(run_id, digest, stretch)
        json = known[digest].taken_out_of(json)
    return json


def unpack_rows(tx: TextStore, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Parse, in place, the columns that came with references."""
    for row in rows:
        if Packed in map(type, row.values()):
            row |= {name: unpack(tx, each.json)[0] for name, each in row.items() if type(each) is Packed}
    return rows


def unpack(tx: TextStore, json: str) -> tuple[Any, int]:
    """The value, and the length of its JSON. Raises ValueError, as JSON that cannot be read does, if a text is gone."""
    json, found = bulk_rows.with_stand_ins(tx, json)
    json = unpack_json(tx, json)
    large_turns.weigh(len(json))
    return bulk_rows.parse(json, found), len(json) + sum(len(each.json) for each in found)


def unpack_json(tx: TextStore, json: str) -> str:
    pieces = json.split(REFERENCE_MARK)
    for at in range(1, len(pieces), 2):
        run_id, digest, spelling = pieces[at].split(" ")
        pieces[at] = _load(tx, run_id, digest).spelt(spelling)
    return "".join(pieces)


def passes(
    column: ColumnElement[Any], run_id: ColumnElement[str], test: Callable[[ColumnElement[str]], ColumnElement[bool]]
) -> ColumnElement[bool]:
    """For a search in SQL: whether a JSON column of this run's passes the test, with any one of its texts put back."""
    stored = type_coerce(column, Text)
    plain = run_texts.c.text
    escaped = func.replace(func.replace(plain, "\\", "\\\\"), '"', '\\"')
    start = REFERENCE_MARK + run_texts.c.run_id + " " + run_texts.c.digest + " "
    whole: ColumnElement[str] = stored
    for spelling, spelt in (("plain", plain), ("escaped", escaped), ("bulk", plain)):
        whole = func.replace(whole, start + spelling + REFERENCE_MARK, spelt, type_=Text)
    # The run's other texts stay out of it, as the reader may have no right to them.
    with_a_text = exists().where(run_texts.c.run_id == run_id, stored.contains(run_texts.c.digest), test(whole))
    return (test(stored) & ~stored.contains(REFERENCE_MARK)) | with_a_text.correlate_except(run_texts)


def drop(tx: TextStore, run_id: str) -> None:
    """For a run none of whose records refers to a text any more."""
    tx.execute(_DELETE, run_id=run_id)
    tx.long_texts.pop(run_id, None)
    bulk_rows.forget(run_id)


def _load(tx: TextStore, run_id: str, digest: str) -> LongText:
    known = tx.long_texts.setdefault(run_id, {})
    if digest not in known:
        row = tx.row(_LOAD, run_id=run_id, digest=digest)
        if row is None:
            raise ValueError(f"a text of execution {run_id} is missing from the table `run_texts`")
        known[digest] = LongText(run_id, digest, row["text"])
    return known[digest]


def _long_stretches(json: str) -> Iterator[str]:
    """Those between one quotation mark or reference and the next. It steps over short ones without a look at each."""
    plain = json.replace("\\\\", "..").replace('\\"', "..").replace(REFERENCE_MARK, '"') + '"'
    at = LONG
    while at < len(plain):
        begin = plain.rfind('"', 0, at) + 1
        end = plain.index('"', at)
        if end - begin > LONG:
            yield json[begin:end]
        at = end + LONG
