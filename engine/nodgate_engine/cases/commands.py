"""The commands with which an operator settles a case.

Each is authorised, audited, safe to repeat, and can be made conditional on the case's version.
"""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from pydantic import Field

from nodgate_engine.access import Principal
from nodgate_engine.approvals import redaction
from nodgate_engine.cases import takers
from nodgate_engine.cases.migrate import can_migrate, migrate_run
from nodgate_engine.cases.queries import CaseDetail, case_detail, lock_case
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.expressions import Path, lookup
from nodgate_engine.jobs import queue
from nodgate_engine.messages import message
from nodgate_engine.operations import cases, compensate, outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.records import LOOKUP_JOB, Operation, Outcome, Report, State
from nodgate_engine.people import Actor
from nodgate_engine.runs import lineage
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.amendments import change_inputs
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.operation_updates import is_wanted, update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import Tx
from nodgate_engine.values import Record, dump_json, iso, sha256

CommandName = Literal[
    "reconcile", "retry", "compensate", "correct", "resolve", "skip", "terminate", "migrate", "supply"
]
_ON_THE_WHOLE_RUN = ("compensate", "correct", "terminate", "migrate", "supply")


class Command(Record):
    """A case's history holds the digest of this record, so a field that is added is left out while it is empty."""

    name: CommandName
    reason: str = ""
    version: int | None = None
    key: str | None = None
    outcome: Literal["succeeded", "failed"] | None = None
    evidence: str = ""
    result: Any = None
    inputs: dict[str, Any] = {}
    fields: dict[str, Any] = Field(default={}, exclude_if=lambda fields: not fields)
    result_later: bool = Field(default=False, exclude_if=lambda later: not later)


def run_command(tx: Tx, config: EngineConfig, case_id: str, actor: Actor, command: Command) -> None:
    principal = Principal.of(config.rules, actor)
    case, run = lock_case(tx, principal, case_id, "case.skip" if command.name == "skip" else "case.command")
    _require_complete(command)
    if _is_repeat(case, actor, command):
        return
    takers.require_free(tx, config.rules, case, run.team, principal, whole_run=command.name in _ON_THE_WHOLE_RUN)
    detail = case_detail(tx, case, run)
    if command.version not in (None, case.version):
        raise Conflict(
            message(
                "the case has changed since you read it: it is at version {version}; read it again",
                version=case.version,
            )
        )
    obstacle = _obstacle(config, detail, command.name)
    if obstacle:
        raise Conflict(message("`{command}` is refused: {why}", command=command.name, why=obstacle))
    _record_command(tx, detail, actor, command)
    _CaseCommands(tx, config, detail, actor, command).run_command()
    _note_result(tx, case_id)


def available_commands(tx: Tx, config: EngineConfig, detail: CaseDetail) -> list[CommandName]:
    """Those that would do something to the case as it stands, whoever gives them."""
    names = [name for name in get_args(CommandName) if _obstacle(config, detail, name) is None]
    if "compensate" in names and detail.operation.plan.undoes:  # it is taken, but as another name for `retry`
        names.remove("compensate")
    if "migrate" in names and not can_migrate(tx, config, detail.run):
        names.remove("migrate")
    return names


def retry_may_duplicate(config: EngineConfig, operation: Operation) -> bool:
    """Whether sending it again could apply it twice, so that a retry rests on the operator's word."""
    if operation.tries.doubted_by_restore:
        return True
    return operation.tries.in_doubt and not outcomes.is_safe_to_resend(config.connectors, operation.plan)


def missing_fields(detail: CaseDetail) -> dict[str, Path]:
    """What the write's compensation needs from its reply and lacks, or would if the write had been applied."""
    write = detail.write
    undo = detail.undo
    if detail.run.finished_at is not None:
        return {}
    if undo and undo.state not in ("registered", "failed"):
        return {}
    if write.state == "succeeded":
        return compensate.missing_fields(write, write.outcome.response)
    if write.state in ("failed", "skipped", "cancelled", "withheld") and not write.tries.has_case:
        return {}
    return compensate.missing_fields(write, outcomes.known_result(write))


class _CaseCommands:
    """What each command does, once it has been allowed."""

    def __init__(self, tx: Tx, config: EngineConfig, detail: CaseDetail, actor: Actor, command: Command) -> None:
        self.tx = tx
        self.config = config
        self.run = detail.run
        self.operation = detail.operation
        self.write = detail.write
        self.undo = detail.undo
        self.actor = actor
        self.command = command

    def run_command(self) -> None:
        by_name = {
            "reconcile": self.reconcile,
            "retry": self.retry,
            "compensate": self.compensate,
            "correct": self.correct,
            "resolve": self.resolve,
            "supply": self.supply,
            "skip": self.skip,
            "terminate": self.terminate,
            "migrate": self.migrate,
        }
        by_name[self.command.name]()

    def reconcile(self) -> None:
        self.operation.tries.looks = 0
        self._move("accepted" if self.operation.receipt else "reconciling")

    def retry(self) -> None:
        operation = self.operation
        plan = operation.plan
        tries = operation.tries
        if retry_may_duplicate(self.config, operation):
            self._take_word_that_it_was_not_applied()
        if plan.by_caller:  # it can be claimed again, for as long as it could have been
            tries.sent = 0
            queue.enqueue(self.tx, LOOKUP_JOB, operation.id, at=operation.created_at + plan.timeout)
            self._move("pending")
            return
        was_migrated = plan.definition_hash != self.run.definition_hash
        if was_migrated and not plan.undoes and not tries.in_doubt and not operation.has_begun:
            operation.outcome = Outcome()
            self._move("withheld")  # the step is planned again, from the new definition
            return
        tries.failures = 0
        tries.looks = 0
        tries.gave_up = False
        tries.retry_until = None
        operation.evidence.report = None
        operation.evidence.disputed = False
        if not tries.in_doubt:
            operation.receipt = None  # it belongs to a try that is known to have failed
        operations.queue_send(self.tx, operation)
        self._move("pending")

    def compensate(self) -> None:
        if self.operation.plan.undoes:
            self.retry()
            return
        checkpoint = self.run.checkpoint
        if checkpoint.ending is None:
            checkpoint.ending = Ending(status="failed", outcome="failed", error=self.operation.outcome.error)
        self._advance()

    def correct(self) -> None:
        plan = self.operation.plan
        inputs = self.command.inputs
        locked = inputs.keys() - set(plan.correctable)
        if locked:
            allowed = ", ".join(plan.correctable)
            raise Invalid(message("`{name}` is not correctable; these are: {names}", name=min(locked), names=allowed))
        redaction.require_none(self.config.rules, inputs)
        changes = change_inputs(Runner(self.tx, self.config, self.run), inputs, [self.actor.principal])
        self.operation.outcome = Outcome(voided=plan.approvals[-1], changes=tuple(changes))
        self._move("withheld")

    def resolve(self) -> None:
        command = self.command
        operation = self.operation
        outcome = command.outcome or "failed"
        reason = command.evidence
        if outcome == "failed":
            reason = f"an operator found that it was not applied: {reason}"
        operation.tries.failure_accepted = True
        report = Report(outcome=outcome, result=command.result, reason=reason, by=self.actor.principal)
        outcomes.apply_report(operation, report)
        if outcome == "succeeded" and self.run.finished_at is None:
            lacking = self._add_given_fields(operation)
            if lacking and not command.result_later:
                raise Invalid(
                    message(
                        "this write cannot be undone without {fields} from its reply; fill that in,"
                        " or say that you will add it later (`--field` or `--result-later` in a terminal;"
                        " `fields` or `resultLater` in the API)",
                        fields=_quoted(lacking),
                    )
                )
        operations.drop_jobs(self.tx, operation)
        details = {"found_by": "operator", "evidence": command.evidence}
        update_operation(self.tx, self.config, self.run, operation, outcome, **details)
        self._advance()

    def supply(self) -> None:
        write = self.write
        lacking = self._add_given_fields(write)
        if lacking:
            raise Invalid(
                message(
                    "this write cannot be undone without {fields} from its reply; fill that in", fields=_quoted(lacking)
                )
            )
        operations.save(self.tx, write)
        undo = self.undo or operations.load(self.tx, compensate.id_for(write))
        if write.plan.handler and undo.plan.undoes:
            undo.plan = compensate.plan_for(self.config.connectors, write, write.plan.handler, undo.plan.undoes.rank)
            undo.altered |= write.altered  # or it would be sealed as ours
            operations.save_plan(self.tx, undo)
        was_waiting_for_this = undo.state == "failed" and undo.plan.undoes and not undo.plan.undoes.problem
        if was_waiting_for_this:
            undo.outcome = Outcome()
            self.operation = undo
            self.retry()

    def skip(self) -> None:
        self._move("skipped")

    def terminate(self) -> None:
        ending = self.run.checkpoint.ending or Ending(status="cancelled", outcome="cancelled")
        self.run.checkpoint.ending = ending.model_copy(update={"forced": True})
        self._advance()

    def migrate(self) -> None:
        migrate_run(self.tx, self.config, self.run)
        advance_run(self.tx, self.config, self.run)  # without our copy of the operation, whose plan is out of date

    def _take_word_that_it_was_not_applied(self) -> None:
        if not self.command.reason.strip():
            raise Invalid(
                message(
                    "it may have been applied; look in the other system, and write in `reason` how you know it was not"
                )
            )
        self.operation.tries.in_doubt = False
        self.operation.tries.restored_at_try = None
        self.operation.outcome = Outcome()

    def _add_given_fields(self, write: Operation) -> dict[str, Path]:
        """Add what the operator gave to the write's output, and return what its compensation still lacks."""
        output = write.outcome.response
        output = _filled(output, compensate.missing_fields(write, output), self.command)
        write.outcome = Outcome(response=output)
        return compensate.missing_fields(write, output)

    def _move(self, state: State) -> None:
        update_operation(self.tx, self.config, self.run, self.operation, state, by=self.command.name)
        self._advance()

    def _advance(self) -> None:
        advance_run(self.tx, self.config, self.run, self.operation)


def _obstacle(config: EngineConfig, detail: CaseDetail, name: CommandName) -> str | None:
    """Why this command cannot be used on the case as it stands, whoever gives it."""
    operation = detail.operation
    if name == "supply":
        if detail.write.state == "succeeded" and missing_fields(detail):
            return None
        return message("no compensation is waiting for a value from this write's reply")
    if detail.case.state == "closed":
        return message("the case is closed")
    if detail.case.state == "working" and name != "terminate":
        return message("an earlier command is still at work")
    retry_after_restore = name == "retry" and operation.tries.doubted_by_restore
    if operation.plan.by_caller and name not in ("resolve", "terminate") and not retry_after_restore:
        return message("its caller carried it out; `resolve` it")
    return _obstacle_to_open_case(config, detail.run, operation, name)


def _obstacle_to_open_case(config: EngineConfig, run: Run, operation: Operation, name: CommandName) -> str | None:
    if name == "reconcile":
        return _obstacle_to_reconcile(operation)
    if name == "retry" or (name == "compensate" and operation.plan.undoes):
        return _obstacle_to_resend(config, run, operation)
    if name == "correct":
        return _obstacle_to_correct(run, operation)
    if name == "compensate" and operation.tries.in_doubt:
        return _may_have_been_applied()
    if name in ("terminate", "migrate") and run.finished_at:
        return message("the run has already ended; `resolve` the case")
    return None


def _obstacle_to_reconcile(operation: Operation) -> str | None:
    if operation.tries.doubted_by_restore and operation.plan.has_parts:
        return message("a lookup cannot tell how many of its parts were sent; `resolve` it")
    if operation.plan.part and not operation.plan.lookup:
        return message("this chat cannot be searched; look there yourself, and `resolve` or `retry` it")
    if not operation.plan.lookup:
        return message("the step has no `reconcile`; add one and `migrate`, or `resolve` it")
    if not operation.tries.in_doubt:
        return message("its outcome is already known")
    return None


def _obstacle_to_resend(config: EngineConfig, run: Run, operation: Operation) -> str | None:
    compensation = operation.plan.undoes
    if operation.receipt and retry_may_duplicate(config, operation) and not operation.tries.doubted_by_restore:
        return message("its receipt shows that it arrived; `reconcile` it, or `resolve` it with evidence")
    if compensation and compensation.problem:
        return message("it cannot be rendered; `supply` what it lacks, or fix it and `migrate`")
    if run.checkpoint.ending and not compensation:
        return _run_is_ending()
    if not is_wanted(run, operation):
        return message("the run has moved on, so it is not sent again; `resolve` it")
    return None


def _obstacle_to_correct(run: Run, operation: Operation) -> str | None:
    plan = operation.plan
    if run.checkpoint.ending and not plan.undoes:
        return _run_is_ending()
    if operation.tries.in_doubt and not plan.undoes:
        return _may_have_been_applied()
    if not plan.correctable:
        return message("the workflow marks no input of this step as `correctable`")
    if lineage.is_bound(run):
        return message("the calling workflow's approvers gave its inputs; start that again")
    if operation.has_begun or not plan.approvals:
        return message("no gate could approve the corrected step")
    return None


def _run_is_ending() -> str:
    return message("the run is ending, so nothing new is sent")


def _may_have_been_applied() -> str:
    return message("it may already have been applied; `reconcile` it, or `resolve` it with evidence")


def _require_complete(command: Command) -> None:
    if command.name == "skip" and not command.reason.strip():
        raise Invalid(message("write in `reason` what the risk is, and why it is accepted"))
    if command.name == "resolve" and (command.outcome is None or not command.evidence.strip()):
        raise Invalid(
            message("give the `outcome` (succeeded or failed), and as `evidence` a reference to the record of it")
        )


def _record_command(tx: Tx, detail: CaseDetail, actor: Actor, command: Command) -> None:
    case = detail.case
    said = {"command": command.name, "reason": command.reason, "evidence": command.evidence, "outcome": command.outcome}
    step = detail.operation.step
    tx.audit("case.command", case.run_id, case=case.id, step=step, actor=actor, version=case.version, **said)
    case.history.append(said | {"by": actor.principal, "at": iso(tx.now), "result": None} | _digests(actor, command))
    case.version += 1
    cases.save(tx, case)


def _note_result(tx: Tx, case_id: str) -> None:
    """For a command that left its case as it was. One that opens or closes it has its result by now."""
    case = cases.load(tx, case_id)
    if case.state != "working" and cases.note_results(case, operations.load(tx, case.operation_id)):
        cases.save(tx, case)


def _is_repeat(case: Case, actor: Actor, command: Command) -> bool:
    digests = _digests(actor, command)
    if not any(entry["digest"] == digests["digest"] for entry in case.history):
        if command.key and any(entry["key"] == digests["key"] for entry in case.history):
            raise Conflict(message("this Idempotency-Key was used with another command"))
        return False
    # With neither a key nor a version, the same words on a case that has opened again are a new command.
    return command.key is not None or command.version is not None or case.state != "open"


def _digests(actor: Actor, command: Command) -> dict[str, str | None]:
    """What a case's history keeps of a command and its idempotency key, to know a repeat by."""
    key = command.key and sha256(dump_json([actor.credential, command.key]))
    return {"digest": sha256(dump_json([actor.principal, command])), "key": key}


def _filled(output: Any, wanted: Mapping[str, Path], command: Command) -> Any:
    """The output with its gaps filled from the command's `fields` or `result`. What it holds cannot be changed."""
    unwanted = command.fields.keys() - wanted.keys()
    if unwanted:
        takes = ", ".join(wanted) or message("nothing")
        raise Invalid(
            message("`{name}` is not asked for; `fields` takes: {names}", name=min(unwanted)[:100], names=takes)
        )
    for name, path in wanted.items():
        value = command.fields.get(name, lookup({"data": command.result}, path))
        if value not in (None, ""):
            output = _with_value(output, path, value)
    return output


def _with_value(holder: Any, path: Path, value: Any) -> Any:
    """A copy of `holder` with the value at this path, and with whatever lists and maps are needed on the way."""
    if not path:
        return value
    key = path[0]
    if isinstance(key, int):
        items = list(holder) if isinstance(holder, list) else []
        items += [None] * (max(key + 1, -key) - len(items))
        items[key] = _with_value(items[key], path[1:], value)
        return items
    known = holder if isinstance(holder, dict) else {}
    return known | {key: _with_value(known.get(key), path[1:], value)}


def _quoted(names: Mapping[str, Path]) -> str:
    return ", ".join(f"`{name}`" for name in names)
