"""What someone can do about a case, with all that is needed to say what each command would do."""

from collections import Counter
from typing import NamedTuple

from nodgate_engine import pauses
from nodgate_engine.access import Principal, may
from nodgate_engine.cards import Action
from nodgate_engine.cases import commands, queries, subjects
from nodgate_engine.cases.commands import CommandName
from nodgate_engine.cases.queries import CaseDetail, ListedCase
from nodgate_engine.operations import compensate
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.records import Operation
from nodgate_engine.pauses import Pause
from nodgate_engine.runs import records
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.masks import Mask
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.workflow.definition import Definition


class CaseWithCommands(NamedTuple):
    """A case with its evidence, and what can be done about it."""

    file: CaseDetail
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
    pause: Pause | None


def of_case(tx: Tx, config: EngineConfig, principal: Principal, case: Case, run: Run) -> CaseWithCommands:
    file = queries.case_detail(tx, case, run)
    definition = records.definition_of(tx, run, config.workflows)
    undos = [each.plan.undoes for each in file.operations if each.state == "registered" and each.plan.undoes]
    ready = {each.operation for each in undos if not each.only_a_notice}
    standing = compensate.standing(file.operations)
    return CaseWithCommands(
        file=file,
        listed=queries.listed(tx, config.rules, case, run),
        sent=Mask(config.rules, run, definition).sent(file.operation),
        commands=commands.available_commands(tx, config, file),
        may_skip=may(principal, "case.skip", queries.as_resource(case.id, run)),
        needs=list(commands.missing_fields(run, file.write, file.operations)),
        retry_needs_reason=commands.retry_may_duplicate(config, file.operation),
        undoable=_by_summary(definition, [each for each in standing if each.id in ready]),
        lasting=_by_summary(definition, [each for each in standing if each.id not in ready]),
        pause=pauses.of_team(tx, run.team) if case.state != "closed" and run.finished_at is None else None,
    )


def _by_summary(definition: Definition, writes: list[Operation]) -> dict[str, int]:
    return Counter(subjects.fixed_summary(definition, each.step) for each in writes if not each.plan.is_later_part)
