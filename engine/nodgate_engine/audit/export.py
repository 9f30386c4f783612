"""The audit log as JSON Lines, from which the chain can be checked elsewhere, and as CSV for people."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

from nodgate_engine.values import as_text, parse_json

_COLUMNS = ("at", "kind", "run", "request", "step", "person", "via", "decision", "reason", "policy", "fingerprint")
# A spreadsheet would run such a cell as a formula, or turn it into a number or a date.
_NOT_READ_AS_TEXT = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r']|[\d\s.,:/%eE+-]+\Z|(?i:true|false)\Z")


def write_json_lines(entries: Iterable[dict[str, Any]], out: TextIO) -> None:
    """Each line is the entry's exact hashed text, with `seq` and `hash` put in front."""
    for entry in entries:
        out.write(f'{{"seq":{entry["seq"]},"hash":"{entry["hash"]}",{entry["body"][1:]}\n')


def write_csv(entries: Iterable[dict[str, Any]], out: TextIO) -> None:
    out.write("\ufeff")  # without it, Excel garbles Chinese
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(["seq", *_COLUMNS, "entry", "hash"])
    for entry in entries:
        body = parse_json(entry["body"])
        actor = body.get("actor") or {}
        cells = {"person": actor.get("principal"), "via": actor.get("via")} | body
        writer.writerow([entry["seq"], *(_as_text(cells.get(name)) for name in _COLUMNS), entry["body"], entry["hash"]])


def _as_text(value: Any) -> str:
    text = "" if value is None else as_text(value)
    return f"'{text}" if _NOT_READ_AS_TEXT.match(text) else text
