"""Finds the `writeOnly` values that a run may hold: its inputs, earlier ones, a form's answers, and its callers'."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Text, bindparam, select, type_coerce

from nodgate_engine.runs import records
from nodgate_engine.runs.questions import without_secrets
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import definitions, requests, runs, votes
from nodgate_engine.values import dump_json, parse_json
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.schemas import Schema
from nodgate_engine.workflow.steps import WaitForInput

_DECLARES_ANY = select(definitions.c.source.contains("writeOnly")).where(definitions.c.hash == runs.c.definition_hash)
MAY_HAVE_ANY = (runs.c.triggered_by == "workflow-step") | _DECLARES_ANY.scalar_subquery()
"""Of a row of `runs`. If it is false, the run need not be read."""

_MAY_HAVE_ANY = select(MAY_HAVE_ANY).where(runs.c.id == bindparam("id"))
_OF_THE_RUN = requests.c.run_id == bindparam("id")
_AMENDED = select(requests.c.question).where(
    _OF_THE_RUN, type_coerce(requests.c.question, Text).contains('"is_secret":true', autoescape=True)
)
_ANSWERS = select(requests.c.question, votes.c.answer).where(_OF_THE_RUN, votes.c.request_id == requests.c.id)


def among(values: dict[str, Any], schema: Schema) -> dict[str, Any]:
    plain = without_secrets(values, schema)
    return {name: value for name, value in values.items() if name not in plain}


def of_run(tx: Tx, run: Run, definition: Definition) -> Iterator[Any]:
    """For a run that has none and is nobody's child, this reads nothing."""
    if own := among(run.checkpoint.inputs, definition.input_schema):
        yield from own.values()
        for row in tx.rows(_AMENDED, id=run.id):
            yield from (_readings(each["before"]) for each in row["question"]["changes"] if each.get("is_secret"))
    forms = (step.with_.form for step in definition.by_name.values() if isinstance(step, WaitForInput))
    if any("writeOnly" in dump_json(form) for form in forms):
        for row in tx.rows(_ANSWERS, id=run.id):
            yield from among(row["answer"], row["question"]["form"]).values()
    parent = run.checkpoint.parent
    if parent and tx.execute(_MAY_HAVE_ANY, id=parent.execution_id).scalar():
        above = records.load(tx, parent.execution_id)
        yield from of_run(tx, above, records.definition_of(tx, above, {}))


def _readings(shown: str) -> list[Any]:
    """A change holds a text as it is, and any other value as JSON."""
    try:
        return [shown, parse_json(shown)]
    except (ValueError, RecursionError):
        return [shown]
