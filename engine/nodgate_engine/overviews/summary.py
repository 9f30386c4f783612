"""All that a run's page says: who asked and who agreed, what was sent, what went wrong and what is left of it."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import not_, or_, select

from nodgate_engine import pauses
from nodgate_engine.approvals import briefs, requests
from nodgate_engine.approvals.briefs import Brief
from nodgate_engine.approvals.requests import Vote
from nodgate_engine.cases import queries
from nodgate_engine.cases.queries import ListedCase
from nodgate_engine.cases.subjects import fixed_summary
from nodgate_engine.operations import compensate
from nodgate_engine.operations.cases import Case
from nodgate_engine.overviews.marks import STANDING, UNCERTAIN, Mark
from nodgate_engine.overviews.steps import ItemPage, ShownStep, StepReader, repeats
from nodgate_engine.pauses import Pause
from nodgate_engine.runs import records
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.masks import Mask
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx, tables
from nodgate_engine.values import dump_json
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import BaseStep, Child, Remote, Steps

_MOST_ENTRIES = 100
_MOST_CASES = 10
_MOST_REQUESTS = 200


class Wanted(NamedTuple):
    """Which parts of a long run to read."""

    kinds: Collection[str]
    """Of audit entry."""
    loop: str = ""
    """The loop to which `only` and `page` apply. Any other shows its first page."""
    only: str = ""
    page: int = 1


class Leftover(NamedTuple):
    """The writes of one step that are, or may be, still in effect."""

    summary: str
    mark: Mark
    times: int


class Overview(NamedTuple):
    """Everything in it is masked, except `run`."""

    run: Run
    definition: Definition
    title: str
    amount_text: str
    inputs: dict[str, Any]
    votes: list[Vote]
    """Those on requests that were not replaced."""
    steps: dict[str, ShownStep]
    """Those that are in no loop."""
    loops: dict[str, ItemPage]
    error: dict[str, Any] | None
    """Why it has ended, or is ending."""
    failed_step: ShownStep | None
    leftovers: list[Leftover]
    cases: list[ListedCase]
    """The first few that are not closed."""
    pause: Pause | None
    """The one that holds up its next write."""
    entries: list[dict[str, Any]]
    """Its latest audit entries, oldest first."""

    @property
    def is_cut(self) -> bool:
        return len(self.entries) == _MOST_ENTRIES


def of_run(tx: Tx, config: EngineConfig, run: Run, wanted: Wanted) -> Overview:
    definition = records.definition_of(tx, run, config.workflows)
    mask = Mask(tx, config.rules, run, definition)
    of_the_run = briefs.SELECT.where(tables.requests.c.run_id == run.id).order_by(tables.requests.c.version)
    asked = [Brief.of_row(row) for row in tx.rows(of_the_run)]
    standing = [each for each in asked if each.state != "superseded"]
    pause = pauses.of_team(tx, run.team) if run.finished_at is None else None
    reader = StepReader(tx, run, definition, mask, asked, is_paused=pause is not None)
    outer = list(_outside_loops(definition.steps))
    loops = [step for step in outer if repeats(step)]
    error = run.error or (run.checkpoint.ending.error if run.checkpoint.ending else None)
    failed = [each for each in reader.records if error and each.error == error and each.status == "failed"]
    return Overview(
        run=run,
        definition=definition,
        title=mask(asked[-1].title if asked else definition.name),
        amount_text=_amount_of(standing, {step.name for step in outer}),
        inputs=mask.inputs,
        votes=_votes(tx, mask, standing[-_MOST_REQUESTS:]),
        steps={step.name: reader.latest(step.name) for step in outer},
        loops={
            loop.name: reader.items(loop, *((wanted.only, wanted.page) if loop.name == wanted.loop else ("", 1)))
            for loop in loops
        },
        error=mask(error),
        failed_step=reader.shown(failed[-1]) if failed else None,  # the innermost, as it began last
        leftovers=_leftovers(tx, run, definition, reader),
        cases=[queries.listed(tx, config.rules, case, run) for case in _unsettled_cases(tx, run.id)],
        pause=pause if _has_a_write_waiting(reader) else None,
        entries=mask(_entries(tx, run.id, wanted.kinds, loops)),
    )


def _outside_loops(steps: Steps) -> Iterator[BaseStep]:
    for step in steps:
        yield step
        if not repeats(step):
            for _, block in step.blocks():
                yield from _outside_loops(block)


def _amount_of(asked: list[Brief], gates: set[str]) -> str:
    """A gate inside a loop has an amount for each item, and none of those is the run's."""
    return next((each.amount_text for each in reversed(asked) if each.amount_text and each.intent.step in gates), "")


def _votes(tx: Tx, mask: Mask, asked: list[Brief]) -> list[Vote]:
    rows = requests.vote_rows(tx, [each.id for each in asked])
    return [Vote.model_validate(row | {"note": mask(row["note"])}) for each in asked for row in rows[each.id]]


def _has_a_write_waiting(reader: StepReader) -> bool:
    undos = (each for name, each in reader.progress.items() if name.endswith(compensate.SUFFIX))
    is_held = not {"paused", "waiting_for_child"}.isdisjoint(reader.marks.values())
    resends = (each for each in reader.progress.values() if each.is_in_doubt)
    return is_held or any(each.state == "pending" for each in (*undos, *resends))


def _leftovers(tx: Tx, run: Run, definition: Definition, reader: StepReader) -> list[Leftover]:
    left = {each: mark for each, mark in reader.marks.items() if mark in STANDING or mark in UNCERTAIN}
    counts = Counter((reader.progress[each].step, mark) for each, mark in left.items())
    ids = {(reader.progress[each].step, mark): each for each, mark in left.items()}
    found = []
    for (step, mark), times in counts.items():
        on_card = reader.call(ids[step, mark]).action.summary if times == 1 else ""
        found.append(Leftover(on_card or fixed_summary(definition, step), mark, times))
    # What a child run left behind, and a message of which only some parts arrived.
    marked = {step for step, _ in counts}
    found += [Leftover(step, "stands", 1) for step in run.checkpoint.not_undone if step not in marked]
    if callers := [name for name, step in definition.by_name.items() if isinstance(step, Child)]:
        table = tables.operations
        for row in tx.rows(
            select(table.c.step, table.c.receipt).where(table.c.run_id == run.id, table.c.step.in_(callers))
        ):
            unknown = (row["receipt"] or {}).get("unknown", ())
            found += [Leftover(f"{row['step']} > {inner}", "doubt", 1) for inner in unknown]
    return list(dict.fromkeys(found))


def _unsettled_cases(tx: Tx, run_id: str) -> list[Case]:
    table = tables.cases
    unsettled = select(table).where(table.c.run_id == run_id, table.c.state != "closed").order_by(table.c.opened_at)
    return [Case.model_validate(row) for row in tx.rows(unsettled.limit(_MOST_CASES))]


def _entries(tx: Tx, run_id: str, kinds: Collection[str], loops: list[BaseStep]) -> list[dict[str, Any]]:
    """The successes inside a loop are left out, as they would bury all else."""
    audit = tables.audit
    latest = select(audit.c.body).where(audit.c.run_id == run_id, audit.c.kind.in_(kinds))
    repeated = [step.name for loop in loops for step in loop.family if isinstance(step, Remote)]
    if repeated:
        in_a_loop = or_(*(audit.c.body.contains(f'"step":{dump_json(name)}', autoescape=True) for name in repeated))
        latest = latest.where(not_((audit.c.kind == "operation.succeeded") & in_a_loop))
    rows = tx.rows(latest.order_by(audit.c.seq.desc()).limit(_MOST_ENTRIES))
    entries = (from_json(row["body"]) for row in reversed(rows))
    return [entry | {"actions": None} for entry in entries]  # a vote's entry lists every write
