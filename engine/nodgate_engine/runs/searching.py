"""Finds runs, and what happened in one."""

from typing import Any

from sqlalchemy import ColumnElement, Text, exists, or_, select, type_coerce

from nodgate_engine.runs.reading import LIVE, UNSUCCESSFUL
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit, requests, runs
from nodgate_engine.values import dump_json, parse_json

_LISTED = [runs.c[name] for name in ("id", "workflow_id", "status", "outcome", "started_by", "started_at")]


def search(tx: Tx, words: str, state: str, skip: int, count: int) -> list[dict[str, Any]]:
    """Newest first, each with the title of its latest request. `state` is an outcome, or `live`."""
    matching: list[ColumnElement[bool]] = []
    if state == "live":
        matching.append(LIVE)
    elif state:
        matching += [runs.c.outcome == state, *([] if state == "succeeded" else [UNSUCCESSFUL])]
    if words:
        asked = type_coerce(requests.c.question, Text).icontains(dump_json(words)[1:-1], autoescape=True)
        named = (runs.c[name].icontains(words, autoescape=True) for name in ("id", "workflow_id", "started_by"))
        matching.append(or_(*named, exists().where(requests.c.run_id == runs.c.id, asked)))
    found = tx.rows(select(*_LISTED).where(*matching).order_by(runs.c.id.desc()).offset(skip).limit(count))
    questions = select(requests.c.run_id, requests.c.question).where(
        requests.c.run_id.in_([run["id"] for run in found])
    )
    titles = {row["run_id"]: row["question"]["title"] for row in tx.rows(questions.order_by(requests.c.version))}
    return [run | {"title": titles.get(run["id"], "")} for run in found]


def events(tx: Tx, run_id: str, most: int) -> list[dict[str, Any]]:
    """The latest audit entries of a run, oldest first."""
    latest = select(audit.c.body).where(audit.c.run_id == run_id).order_by(audit.c.seq.desc()).limit(most)
    return [parse_json(row["body"]) for row in reversed(tx.rows(latest))]
