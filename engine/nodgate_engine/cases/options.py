"""What someone can do about a case, with all that is needed to say what each command would do."""

from collections import Counter
from typing import NamedTuple

from nodgate_engine import pauses
from nodgate_engine.access import Principal, may
from nodgate_engine.cards import Action
from nodgate_engine.cases import commands, queries, subjects
from nodgate_engine.cases.commands import CommandName
from nodgate_engine.cases.queries import ListedCase
from nodgate_engine.operations import compensate, progress
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.progress import Outline
from nodgate_engine.pauses import Pause
from nodgate_engine.runs import records
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.masks import Mask
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Remote


class CaseWithCommands(NamedTuple):
    """A case with its evidence, and what can be done about it."""

    listed: ListedCase
    sent: Action
    """Its operation's call."""
    commands: list[CommandName]
    may_skip: bool
    """Whoever is reading is an admin of its team."""
    needs: list[str]
    """What the write's compensation reads from its reply and does not have, such as `data.id`."""
    retry_needs_reason: bool
    """The write may have been applied, so `retry` rests on the operator's word that it was not."""
    undoable: dict[str, int]
    """By their summaries, how many of the run's writes are in effect and have a compensation ready."""
    lasting: dict[str, int]
    """The same for those that are in effect and have none."""
    uncertain: dict[str, int]
    """The same for those that may be in effect, apart from the one that the case is about."""
    pause: Pause | None


class WholeCase(NamedTuple):
    """For programs, which are given every operation of the run too."""

    case: CaseWithCommands
    operations: list[Outline]
    """Masked."""


def outlines(tx: Tx, config: EngineConfig, run: Run) -> list[Outline]:
    mask = Mask(tx, config.rules, run, records.definition_of(tx, run, config.workflows))
    found = progress.outlines(tx, run.id)
    texts = mask([[each.where, each.problem] for each in found])
    return [each._replace(where=where, problem=problem) for each, (where, problem) in zip(found, texts, strict=True)]


def of_case(tx: Tx, config: EngineConfig, principal: Principal, case: Case, run: Run) -> CaseWithCommands:
    file = queries.case_detail(tx, case, run)
    definition = records.definition_of(tx, run, config.workflows)
    undoable, lasting, uncertain = _in_effect(tx, run, definition, case)
    return CaseWithCommands(
        listed=queries.listed(tx, config.rules, case, run),
        sent=Mask(tx, config.rules, run, definition).sent(file.operation),
        commands=commands.available_commands(tx, config, file),
        may_skip=may(principal, "case.skip", queries.as_resource(case.id, run)),
        needs=list(commands.missing_fields(file)),
        retry_needs_reason=commands.retry_may_duplicate(config, file.operation),
        undoable=undoable,
        lasting=lasting,
        uncertain=uncertain,
        pause=pauses.of_team(tx, run.team) if case.state != "closed" and run.finished_at is None else None,
    )


def _in_effect(tx: Tx, run: Run, definition: Definition, case: Case) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """The run's writes that stand and can be undone, those that cannot, and those of which it is not known."""
    rows = progress.of_run(tx, run.id)
    undoable: Counter[str] = Counter()
    lasting: Counter[str] = Counter()
    uncertain: Counter[str] = Counter()
    for operation_id, row in rows.items():
        step = definition.by_name.get(row.step)
        if operation_id.endswith(compensate.SUFFIX) or not (isinstance(step, Remote) and step.is_write):
            continue
        undo = None if step.effect.irreversible else rows.get(operation_id + compensate.SUFFIX)
        summary = subjects.fixed_summary(definition, step.name)
        if row.state != "succeeded" and not row.tries.get("part"):
            if row.is_in_doubt and operation_id != case.operation_id:
                uncertain[summary] += 1
        elif undo and undo.is_in_doubt:
            uncertain[summary] += 1
        elif undo and undo.state == "registered":
            undoable[summary] += 1
        elif not undo or undo.state != "succeeded":
            lasting[summary] += 1
    return undoable, lasting, uncertain
