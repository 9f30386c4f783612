"""The only ways to act on a case. Each is authorised, idempotent, audited and conditional on the case's version."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from pydantic import Field

from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import redaction
from nodgate_engine.cases.migrate import migrate_run
from nodgate_engine.cases.queries import CaseDetail, case_detail
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.expressions import Path, lookup
from nodgate_engine.jobs import queue
from nodgate_engine.operations import cases, compensate, outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.records import Operation, Outcome, Report, State
from nodgate_engine.people import Actor
from nodgate_engine.runs import lineage, records
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.operation_updates import is_wanted, update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.refresh import change_inputs
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import Tx
from nodgate_engine.values import Record, dump_json, iso, sha256

CommandName = Literal[
    "reconcile", "retry", "compensate", "correct", "resolve", "skip", "terminate", "migrate", "supply"
]


class Command(Record):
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


def retry_may_duplicate(setup: EngineConfig, operation: Operation) -> bool:
    """Whether sending it again could apply it twice, so that a retry rests on the operator's word."""
    plan, tries = operation.plan, operation.tries
    terms = setup.connectors.terms(plan.call) if not plan.child and not plan.by_caller else None
    safe = plan.on_unknown == "resend" or bool(terms and terms.idempotent)
    return tries.doubted_by_restore or (tries.in_doubt and not safe)


def obstacle(setup: EngineConfig, file: CaseDetail, name: CommandName) -> str | None:
    """Why this command cannot be used on the case as it stands, whoever gives it."""
    case, run, operation, everything = file
    plan, tries, ending = operation.plan, operation.tries, run.checkpoint.ending
    if name == "supply":
        write = write_of(operation, everything)
        lacks = write.state == "succeeded" and missing_fields(run, write, everything)
        return None if lacks else "no compensation is waiting for a value from this write's reply"
    if case.state == "closed" or (case.state == "working" and name != "terminate"):
        return "the case is closed" if case.state == "closed" else "an earlier command is still at work"
    guess = "it may already have been applied; `reconcile` it, or `resolve` it with evidence"
    repeating = name == "retry" or (name == "compensate" and plan.undoes is not None)
    for_its_caller = ("resolve", "terminate", *(["retry"] if tries.doubted_by_restore else []))
    obstacles = [
        (plan.by_caller and name not in for_its_caller, "its caller carried it out; `resolve` it"),
        (
            name == "reconcile" and tries.doubted_by_restore and len(plan.call.bodies) > 1,
            "a lookup cannot tell how many of its parts were sent; `resolve` it",
        ),
        (
            name == "reconcile" and not plan.lookup,
            "the step has no `reconcile`; add one and `migrate`, or `resolve` it",
        ),
        (name == "reconcile" and not tries.in_doubt, "its outcome is already known"),
        (
            repeating and operation.receipt and retry_may_duplicate(setup, operation) and not tries.doubted_by_restore,
            "its receipt shows that it arrived; `reconcile` it, or `resolve` it with evidence",
        ),
        (
            repeating and plan.undoes and plan.undoes.problem,
            "it cannot be rendered; `supply` what it lacks, or fix it and `migrate`",
        ),
        (name in ("retry", "correct") and ending and not plan.undoes, "the run is ending, so nothing new is sent"),
        (repeating and not is_wanted(run, operation), "the run has moved on, so it is not sent again; `resolve` it"),
        (name in ("compensate", "correct") and not plan.undoes and tries.in_doubt, guess),
        (name == "correct" and not plan.correctable, "the workflow marks no input of this step as `correctable`"),
        (
            name == "correct" and lineage.is_bound(run),
            "the calling workflow's approvers gave its inputs; start that again",
        ),
        (name == "correct" and (tries.part or not plan.approvals), "no gate could approve the corrected step"),
        (name in ("terminate", "migrate") and run.finished_at, "the run has already ended; `resolve` the case"),
    ]
    return next((why for applies, why in obstacles if applies), None)


def available_commands(setup: EngineConfig, file: CaseDetail) -> list[CommandName]:
    return [name for name in get_args(CommandName) if obstacle(setup, file, name) is None]


def run_command(tx: Tx, setup: EngineConfig, case_id: str, actor: Actor, order: Command) -> None:
    _authorise(setup, actor, order)
    records.lock_unread(tx, cases.load(tx, case_id).run_id)
    case, run, operation, _ = file = case_detail(tx, case_id)
    if _is_repeat(case, actor, order):
        return
    if order.version not in (None, case.version):
        raise Conflict(f"the case has changed since you read it: it is at version {case.version}; read it again")
    if why := obstacle(setup, file, order.name):
        raise Conflict(f"`{order.name}` is refused: {why}")
    said = {"command": order.name, "reason": order.reason, "evidence": order.evidence, "outcome": order.outcome}
    tx.audit("case.command", run.id, case=case.id, step=operation.step, actor=actor, version=case.version, **said)
    case.history.append(said | {"by": actor.principal, "at": iso(tx.now)} | _marks(actor, order))
    case.version += 1
    cases.save(tx, case)
    getattr(_Handling(tx, setup, file, actor, order), order.name)()


def _authorise(setup: EngineConfig, actor: Actor, order: Command) -> None:
    authorize(Principal.of(setup.rules, actor), "case.skip" if order.name == "skip" else "case.command")
    if order.name == "skip" and not order.reason.strip():
        raise Invalid("write in `reason` what the risk is, and why it is accepted")
    if order.name == "resolve" and (order.outcome is None or not order.evidence.strip()):
        raise Invalid("give the `outcome` (succeeded or failed), and as `evidence` a reference to the record of it")


def _marks(actor: Actor, order: Command) -> dict[str, str | None]:
    key = order.key and sha256(dump_json([actor.credential, order.key]))
    return {"digest": sha256(dump_json([actor.principal, order])), "key": key}


def _is_repeat(case: Case, actor: Actor, order: Command) -> bool:
    marks = _marks(actor, order)
    same = [entry for entry in case.history if entry["digest"] == marks["digest"]]
    if order.key and not same and any(entry["key"] == marks["key"] for entry in case.history):
        raise Conflict("this Idempotency-Key was used with another command")
    # With neither a key nor a version, the same words on a case that has opened again are a new command.
    return bool(same) and (order.key is not None or order.version is not None or case.state != "open")


class _Handling:
    def __init__(self, tx: Tx, setup: EngineConfig, file: CaseDetail, actor: Actor, order: Command) -> None:
        self.tx, self.setup, self.run, self.operation = tx, setup, file.run, file.operation
        self.everything, self.actor, self.order = file.operations, actor, order

    def reconcile(self) -> None:
        self.operation.tries.looks = 0
        self._move("accepted" if self.operation.receipt else "reconciling")

    def retry(self) -> None:
        operation = self.operation
        if retry_may_duplicate(self.setup, operation):
            if not self.order.reason.strip():
                raise Invalid(
                    "it may have been applied; look in the other system, and write in `reason` how you know it was not"
                )
            operation.tries.in_doubt, operation.tries.restored_at_try, operation.outcome = False, None, Outcome()
        if operation.plan.by_caller:  # it can be claimed again, for as long as it could have been
            operation.tries.sent = 0
            queue.enqueue(
                self.tx, operations.LOOKUP_JOB, operation.id, at=operation.created_at + operation.plan.timeout
            )
            return self._move("pending")
        outdated = operation.plan.definition_hash != self.run.definition_hash
        if outdated and not operation.plan.undoes and not operation.tries.maybe_applied:
            operation.outcome = Outcome()
            return self._move("withheld")  # the step is planned again, from the definition that it was migrated to
        operation.tries.failures = operation.tries.looks = 0
        operation.tries.gave_up, operation.tries.retry_until = False, None
        operation.evidence.report, operation.evidence.disputed = None, False
        if not operation.tries.in_doubt:
            operation.receipt = None  # it belongs to a try that is known to have failed
        queue.enqueue(self.tx, operations.SEND_JOB, operation.id, lane=operation.plan.call.lane)
        return self._move("pending")

    def compensate(self) -> None:
        if self.operation.plan.undoes:
            return self.retry()
        state = self.run.checkpoint
        state.ending = state.ending or Ending(status="failed", outcome="failed", error=self.operation.outcome.error)
        return advance_run(self.tx, self.setup, self.run, self.operation)

    def correct(self) -> None:
        plan = self.operation.plan
        if locked := self.order.inputs.keys() - set(plan.correctable):
            raise Invalid(f"`{min(locked)}` is not correctable; these are: {', '.join(plan.correctable)}")
        redaction.require_none(self.setup.rules, self.order.inputs)
        changes = change_inputs(Runner(self.tx, self.setup, self.run), self.order.inputs, [self.actor.principal])
        self.operation.outcome = Outcome(voided=plan.approvals[-1], changes=tuple(changes))
        self._move("withheld")

    def resolve(self) -> None:
        order, operation = self.order, self.operation
        outcome, operation.tries.conceded = order.outcome or "failed", True
        reason = (
            f"an operator found that it was not applied: {order.evidence}" if outcome == "failed" else order.evidence
        )
        outcomes.apply_report(
            operation, Report(outcome=outcome, result=order.result, reason=reason, by=self.actor.principal)
        )
        if outcome == "succeeded" and self.run.finished_at is None:
            lacking = self._fill(operation)
            if lacking and not order.result_later:
                raise refusal(
                    lacking,
                    ", or say that you will add it later (`--field` or `--result-later` in a terminal;"
                    " `fields` or `resultLater` in the API)",
                )
        operations.drop_jobs(self.tx, operation)
        details = {"found_by": "operator", "evidence": order.evidence}
        update_operation(self.tx, self.setup, self.run, operation, outcome, **details)
        advance_run(self.tx, self.setup, self.run, operation)

    def supply(self) -> None:
        write = write_of(self.operation, self.everything)
        if lacking := self._fill(write):
            raise refusal(lacking)
        operations.save(self.tx, write)
        undo = next(each for each in self.everything if each.id == compensate.id_for(write))
        if write.plan.handler and undo.plan.undoes:
            undo.plan = compensate.plan_for(self.setup.connectors, write, write.plan.handler, undo.plan.undoes.rank)
            undo.altered |= write.altered  # or it would be sealed as ours
            operations.save_plan(self.tx, undo)
        if undo.state == "failed" and undo.plan.undoes and not undo.plan.undoes.problem:  # it was waiting for this
            self.operation, undo.outcome = undo, Outcome()
            self.retry()

    def _fill(self, write: Operation) -> dict[str, Path]:
        """Adds what the operator gave to the write's output, and says what its compensation still lacks."""
        output, order = write.outcome.response, self.order
        output = filled(output, compensate.missing(write, output), order.result, order.fields)
        write.outcome = Outcome(response=output)
        return compensate.missing(write, output)

    def skip(self) -> None:
        self._move("skipped")

    def terminate(self) -> None:
        earlier = self.run.checkpoint.ending or Ending(status="cancelled", outcome="cancelled")
        self.run.checkpoint.ending = earlier.model_copy(update={"forced": True})
        advance_run(self.tx, self.setup, self.run, self.operation)

    def migrate(self) -> None:
        migrate_run(Runner(self.tx, self.setup, self.run))
        advance_run(self.tx, self.setup, self.run)

    def _move(self, state: State) -> None:
        update_operation(self.tx, self.setup, self.run, self.operation, state, by=self.order.name)
        advance_run(self.tx, self.setup, self.run, self.operation)


def write_of(operation: Operation, everything: Sequence[Operation]) -> Operation:
    """The write that a case is about: its operation, or the one that this compensates."""
    undoing = operation.plan.undoes
    return next(each for each in everything if each.id == undoing.operation) if undoing else operation


def missing_fields(run: Run, write: Operation, everything: Sequence[Operation]) -> dict[str, Path]:
    """What the write's compensation lacks, or would if the write were found to have been applied."""
    undo = next((each for each in everything if each.id == compensate.id_for(write)), None)
    if run.finished_at is not None or (undo and undo.state not in ("registered", "failed")):
        return {}
    if write.state == "succeeded":
        return compensate.missing(write, write.outcome.response)
    settled = write.state in ("failed", "skipped", "cancelled", "withheld") and not write.tries.has_case
    return {} if settled else compensate.missing(write, outcomes.known_result(write))


def filled(output: Any, wanted: Mapping[str, Path], result: Any, fields: Mapping[str, Any]) -> Any:
    """The output with its gaps filled from either. What it holds already cannot be changed."""
    if strangers := fields.keys() - wanted.keys():
        raise Invalid(f"`{min(strangers)[:100]}` is not asked for; `fields` takes: {', '.join(wanted) or 'nothing'}")
    for name, path in wanted.items():
        value = fields.get(name, lookup({"data": result}, path))
        if value not in (None, ""):
            output = _with_value(output, path, value)
    return output


def refusal(lacking: Mapping[str, Path], advice: str = "") -> Invalid:
    names = ", ".join(f"`{name}`" for name in lacking)
    return Invalid(f"this write cannot be undone without {names} from its reply; fill that in{advice}")


def _with_value(holder: Any, path: Path, value: Any) -> Any:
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
