"""What people can do to a run: answer its request, edit it, or cancel it."""

from dataclasses import dataclass
from typing import Any

from nodgate_engine.access import Principal, authorize, may
from nodgate_engine.approvals import lifecycle, redaction, requests
from nodgate_engine.approvals.decide import Signed, VoteAttempt, VoteCheck, VoteResult, decide
from nodgate_engine.approvals.policy import MODE_CHANGE
from nodgate_engine.approvals.requests import Request
from nodgate_engine.audit.log import Throttle
from nodgate_engine.cards import NOTE_FIELDS
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Conflict, Forbidden, NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.runs import mode_changes, records
from nodgate_engine.runs.advance import advance_run, cancel_run
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.refresh import change_inputs
from nodgate_engine.runs.runner import Runner
from nodgate_engine.runs.visibility import as_resource
from nodgate_engine.store import Tx
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.steps import WaitForApproval


@dataclass(frozen=True)
class RequestRef:
    """Which request an API call means. A call that names none may answer only the run's first."""

    run_id: str
    request_id: str | None = None
    step_run_id: str | None = None
    fingerprint: str | None = None


@dataclass(frozen=True)
class RunCommands:
    tx: Tx
    setup: EngineConfig
    lookups: Lookups
    refusals: Throttle

    def tap(self, attempt: VoteAttempt) -> VoteResult:
        found = self._tapped(attempt)
        return self._hear(*found, attempt) if found else self._refused(None, attempt, VoteResult("bad-token"))

    def resume(self, aim: RequestRef, actor: Actor, answer: dict[str, Any]) -> VoteResult:
        run = records.lock(self.tx, aim.run_id)
        request = self._aimed_at(run, aim)
        gate = records.definition_of(self.tx, run, self.setup.workflows).gate(request.intent.step)
        if isinstance(gate, WaitForApproval):  # as in Kibana, only `true` approves
            note = next((answer[key] for key in ("notes", "note", "reason") if isinstance(answer.get(key), str)), None)
            answer = {"approved": answer.get("approved") is True} | ({"notes": note} if note else {})
        return self._hear(run, request, VoteAttempt(actor, answer=answer))

    def answer_signed(
        self, request_id: str, actor: Actor, signed: Signed, answer: dict[str, Any], note: str
    ) -> VoteResult:
        run = records.lock_by_request(self.tx, request_id)
        request = requests.load(self.tx, request_id)
        if isinstance(
            records.definition_of(self.tx, run, self.setup.workflows).gate(request.intent.step), WaitForApproval
        ):
            answer = {"approved": answer["approved"]}
        if note:
            answer = {next((name for name in NOTE_FIELDS if name in request.question.fields), "notes"): note} | answer
        return self._hear(run, request, VoteAttempt(actor, answer=answer, signed=signed))

    def edit(self, attempt: VoteAttempt, inputs: dict[str, Any]) -> VoteResult:
        """An edit from a card. It needs the same right as a vote, and reaches only the editable inputs."""
        found = self._tapped(attempt)
        # Any other button's token would be heard as a vote on the unedited action.
        if found is None or not attempt.token or attempt.token.choice != "respond":
            return self._refused(None, attempt, VoteResult("bad-token"))
        run, request = found
        ruling = self._hear(run, request, VoteAttempt(attempt.actor, attempt.token))
        return self._edit(run, request, attempt.actor, inputs) if ruling.code == "entitled" else ruling

    def edit_signed_in(self, aim: RequestRef, actor: Actor, inputs: dict[str, Any]) -> VoteResult:
        run = records.lock(self.tx, aim.run_id)
        return self._edit(run, self._aimed_at(run, aim), actor, inputs)

    def _edit(self, run: Run, request: Request, actor: Actor, inputs: dict[str, Any]) -> VoteResult:
        hearing = VoteCheck(self.tx, self.setup.rules, self.setup.keys, self.lookups, request, VoteAttempt(actor))
        if isinstance(bar := hearing.check_may_vote(self.setup.rules.identify(actor.principal)), str):
            return self._refused(request, hearing.attempt, hearing.rule(bar))
        ruling = hearing.rule("entitled")
        schema = records.definition_of(self.tx, run, self.setup.workflows).input_schema
        problems = dict.fromkeys(inputs.keys() - request.question.editable.keys(), message("cannot be edited"))
        if problems := problems or schemas.problems(schema, run.checkpoint.inputs | inputs):
            return VoteResult("invalid-answer", ruling.card, problems)
        self._amend(run, request, actor, inputs, [actor.principal])
        return VoteResult("edited", ruling.card)

    def amend(self, run_id: str, actor: Actor, inputs: dict[str, Any], editors: list[str]) -> None:
        run = records.lock(self.tx, run_id)
        principal = Principal.of(self.setup.rules, actor)
        authorize(principal, "run.amend", as_resource(run))
        request = self._open_request(run)
        if new := inputs.keys() - run.checkpoint.inputs.keys():
            records.definition_of(self.tx, run, self.setup.workflows).refuse_misspelt(new)
        # The caller who asked may change what they asked for; anyone else only what the gate offers.
        if run.started_by != actor.credential or not may(principal, "run.start"):
            if locked := inputs.keys() - request.question.editable.keys():
                raise Forbidden(message("only the key that started this run can change `{name}`", name=min(locked)))
            hearing = VoteCheck(self.tx, self.setup.rules, self.setup.keys, self.lookups, request, VoteAttempt(actor))
            if isinstance(hearing.check_may_vote(self.setup.rules.identify(actor.principal)), str):
                raise Forbidden(message("only the key that started this run, or an approver's, can amend it"))
        self._amend(run, request, actor, inputs, editors)

    def cancel(self, run_id: str, actor: Actor) -> None:
        run = records.lock(self.tx, run_id)
        authorize(Principal.of(self.setup.rules, actor), "run.cancel", as_resource(run))
        cancel_run(self.tx, self.setup, run, actor)

    def _amend(self, run: Run, request: Request, actor: Actor, inputs: dict[str, Any], editors: list[str]) -> None:
        state, rules = run.checkpoint, self.setup.rules
        people = [rules.identify(name).key for name in editors]
        redaction.require_none(rules, inputs)
        changes = change_inputs(Runner(self.tx, self.setup, run), inputs, people)
        state.epoch += 1
        edited = [change.name for change in changes]
        self.tx.audit("request.amended", run.id, **requests.audit_details(request), actor=actor, inputs=edited)
        request.ballot.edited = True
        lifecycle.supersede(self.tx, rules, request, changes)
        advance_run(self.tx, self.setup, run, request)
        if state.asking is None:  # raising undoes the edit, so the open request lives on
            reason = next((step.error for step in records.steps_of(self.tx, run)[::-1] if step.error), run.error)
            why = reason["message"] if reason else message("the gate would not ask again")
            raise Conflict(message("this cannot be amended: {why}", why=why))

    def _tapped(self, attempt: VoteAttempt) -> tuple[Run, Request] | None:
        if attempt.token is None:
            return None
        try:
            run = records.lock_by_request(self.tx, attempt.token.request_id)
        except NotFound:
            return None
        return run, requests.load(self.tx, attempt.token.request_id)

    def _hear(self, run: Run, request: Request, attempt: VoteAttempt) -> VoteResult:
        was = request.state
        ruling = decide(VoteCheck(self.tx, self.setup.rules, self.setup.keys, self.lookups, request, attempt))
        if request.state != was:
            if request.state == "approved" and run.triggered_by == MODE_CHANGE:
                mode_changes.carry_out(self.tx, self.setup, self.lookups, request)
            advance_run(self.tx, self.setup, run, request)
        return ruling if ruling.accepted else self._refused(request, attempt, ruling)

    def _refused(self, request: Request | None, attempt: VoteAttempt, ruling: VoteResult) -> VoteResult:
        left_out = self.refusals.admit(attempt.actor.principal, self.tx.now)
        if left_out is not None:
            details = {"request": request and request.id, "reason": ruling.code, "left_out": left_out}
            self.tx.audit("decision.refused", request.run_id if request else None, actor=attempt.actor, **details)
        return ruling

    def _open_request(self, run: Run) -> Request:
        if run.checkpoint.asking is None:
            raise Conflict(
                message(
                    "execution {run} is not waiting for an answer; its status is {status}",
                    run=run.id,
                    status=run.status,
                )
            )
        request = requests.load(self.tx, run.checkpoint.asking.request_id)
        if self.tx.now >= request.expires_at:
            raise Conflict(message("the request has expired"))
        return request

    def _aimed_at(self, run: Run, aim: RequestRef) -> Request:
        request = self._open_request(run)
        named = {request.id: aim.request_id, request.intent.step_run: aim.step_run_id}
        if any(given not in (None, actual) for actual, given in named.items()):
            raise Conflict(
                message(
                    "that is not the open request; read the execution again and answer {request}", request=request.id
                )
            )
        if aim.fingerprint not in (None, request.fingerprint):
            raise Conflict(message("the action has changed since you read it; read the execution again"))
        # A step's id outlives an amendment, so it cannot say which version was seen.
        if aim.request_id is None and request.version > 1 and (aim.step_run_id is None or request.question.changes):
            raise Conflict(
                message(
                    "this run has asked more than once; say what you answer with `requestId`: {request}",
                    request=request.id,
                )
            )
        return request
