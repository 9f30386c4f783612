"""What people can do to a run: answer its request, edit it, request changes to it, or cancel it."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nodgate_engine.access import Principal, authorize, may
from nodgate_engine.approvals import deliveries, lifecycle, redaction, requests, revisions
from nodgate_engine.approvals.audit_details import audit_details
from nodgate_engine.approvals.decide import Signed, VoteAttempt, VoteCheck, VoteCode, VoteResult, decide
from nodgate_engine.approvals.policy import MODE_CHANGE
from nodgate_engine.approvals.requests import Request
from nodgate_engine.audit import Throttle
from nodgate_engine.cards import NOTE_FIELDS
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Conflict, Forbidden, NotFound, Unavailable
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.runs import authority, cancellation, mode_changes, records, spending, start, withdrawals
from nodgate_engine.runs.advance import advance_run, advance_without_queueing
from nodgate_engine.runs.amendments import change_inputs, note_editor
from nodgate_engine.runs.cancellation import Cancellation
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.operation_jobs import Sender
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.runner import Runner
from nodgate_engine.runs.visibility import as_resource
from nodgate_engine.store import Tx
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import WaitForApproval


@dataclass(frozen=True)
class RequestRef:
    """Which request an API call means. A call that names none may answer only the run's first."""

    run_id: str
    request_id: str | None = None
    step_run_id: str | None = None
    fingerprint: str | None = None
    mark: str = ""
    """The first vote's, if they were shown its values."""


@dataclass(frozen=True)
class RunCommands:
    """The commands, inside one transaction. Every vote goes through `_vote`, which has `decide` count it."""

    tx: Tx
    config: EngineConfig
    lookups: Lookups
    refusals: Throttle
    sender: Sender
    begun: list[asyncio.Task[None]] = field(default_factory=list)
    """The sends that a decision has begun in this transaction."""

    def tap(self, attempt: VoteAttempt) -> VoteResult:
        """A vote from a card."""
        found = self._lock_by_token(attempt)
        if found is None:
            return self._refused(None, attempt, VoteResult("bad-token"))
        run, request = found
        return self._vote(run, request, attempt)

    def answer(self, ref: RequestRef, actor: Actor, answer: dict[str, Any]) -> VoteResult:
        """A vote from the API, the console or the command line."""
        run = self._lock_to_decide(ref, actor)
        request = self._request_meant(run, ref)
        if self._is_plain_approval(run, request):  # as in Kibana, only `true` approves
            note = next((answer[key] for key in ("notes", "note", "reason") if isinstance(answer.get(key), str)), None)
            answer = {"approved": answer.get("approved") is True}
            if note:
                answer["notes"] = note
        return self._vote(run, request, VoteAttempt(actor, answer=answer, mark=ref.mark))

    def answer_signed(
        self, request_id: str, actor: Actor, signed: Signed, answer: dict[str, Any], note: str
    ) -> VoteResult:
        """A vote that an outside system has signed."""
        run = records.lock_by_request(self.tx, request_id)
        if not self._is_known_in(run.team, actor):
            raise NotFound(message("there is no request {request}", request=request_id))
        request = requests.load(self.tx, request_id)
        if self._is_plain_approval(run, request):
            answer = {"approved": answer["approved"]}
        if note:
            note_field = next((name for name in NOTE_FIELDS if name in request.question.fields), "notes")
            answer = {note_field: note} | answer
        return self._vote(run, request, VoteAttempt(actor, answer=answer, signed=signed))

    def edit(self, attempt: VoteAttempt, inputs: dict[str, Any]) -> VoteResult:
        """An edit from a card. It needs the same right as a vote, and reaches only the editable inputs."""
        found = self._lock_by_form_token(attempt)
        if found is None:
            return self._refused(None, attempt, VoteResult("bad-token"))
        run, request = found
        result = self._vote(run, request, VoteAttempt(attempt.actor, attempt.token))
        if result.code != "entitled":
            return result
        return self._edit(run, request, attempt.actor, inputs)

    def edit_signed_in(self, ref: RequestRef, actor: Actor, inputs: dict[str, Any]) -> VoteResult:
        """The same from the console."""
        run = self._lock_to_decide(ref, actor)
        return self._edit(run, self._request_meant(run, ref), actor, inputs)

    def request_changes(self, attempt: VoteAttempt, note: str) -> VoteResult:
        """A request for changes from a card."""
        found = self._lock_by_form_token(attempt)
        if found is None:
            return self._refused(None, attempt, VoteResult("bad-token"))
        run, request = found
        return self._request_changes(run, request, attempt, note)

    def request_changes_signed_in(self, ref: RequestRef, actor: Actor, note: str) -> VoteResult:
        """The same from the API, the console or the command line."""
        run = self._lock_to_decide(ref, actor)
        return self._request_changes(run, self._request_meant(run, ref), VoteAttempt(actor), note)

    def amend(self, run_id: str, actor: Actor, inputs: dict[str, Any], editors: list[str]) -> None:
        """A change of inputs through the API. The run's caller may change any, and an approver the editable ones."""
        run = records.lock(self.tx, run_id)
        principal = Principal.of(self.config.rules, actor)
        authorize(principal, "run.amend", as_resource(run))
        request = self._open_request(run)
        new_names = inputs.keys() - run.checkpoint.inputs.keys()
        if new_names:
            self._definition(run).refuse_misspelt(new_names)
        is_its_caller = run.started_by == actor.credential and may(principal, "run.start")
        if not is_its_caller:
            self._require_may_edit(request, actor, inputs)
        self._amend(run, request, actor, inputs, editors, by_caller=is_its_caller)

    def revise(self, run: Run, ref: RequestRef, actor: Actor, inputs: dict[str, Any], emptied: Collection[str]) -> None:
        """A change of inputs by the person who started the run. Call with it locked, and known to be theirs.

        As at the start, an input that is `emptied` takes its default or else is left out.
        """
        defaults = start.defaults_of(self.config, run, self._definition(run), emptied)
        removed = [name for name in emptied if name not in defaults]
        self._amend(run, self._request_meant(run, ref), actor, defaults | inputs, [], by_caller=True, removed=removed)

    def cancel(self, run_id: str, actor: Actor) -> Cancellation:
        run = records.lock(self.tx, run_id)
        authorize(Principal.of(self.config.rules, actor), "run.cancel", as_resource(run))
        return cancellation.cancel(self.tx, self.config, run, actor)

    def _vote(self, run: Run, request: Request, attempt: VoteAttempt) -> VoteResult:
        """Count the vote and, if that closes the request, advance the run and begin the write that it releases."""
        if request.state == "pending" and authority.loss_of(self.tx, self.config.rules, run):
            withdrawals.withdraw_run(self.tx, self.config, run, request)  # ahead of its job, so that no vote counts
        state_before = request.state
        result = decide(self._vote_check(request, attempt))
        if request.state != state_before:
            if request.state == "approved" and run.triggered_by == MODE_CHANGE:
                mode_changes.carry_out(self.tx, self.config, self.lookups, request)
            released = advance_without_queueing(self.tx, self.config, run, request)
            self.begun.extend(self.sender.begin_or_queue(self.tx, released))
        return result if result.accepted else self._refused(request, attempt, result)

    def _request_changes(self, run: Run, request: Request, attempt: VoteAttempt, note: str) -> VoteResult:
        state_before = request.state
        result = revisions.request_changes(self._vote_check(request, attempt), note)
        if request.state != state_before:  # it was found outdated
            advance_run(self.tx, self.config, run, request)
        return result if result.accepted else self._refused(request, attempt, result)

    def _edit(self, run: Run, request: Request, actor: Actor, inputs: dict[str, Any]) -> VoteResult:
        check = self._vote_check(request, VoteAttempt(actor))
        denial = self._why_may_not_vote(check)
        if denial:
            return self._refused(request, check.attempt, check.result(denial))
        card = check.result("entitled").card
        locked = inputs.keys() - request.question.editable.keys()
        if locked:
            return VoteResult("invalid-answer", card, {name: message("cannot be edited") for name in locked})
        problems = schemas.problems(self._definition(run).input_schema, run.checkpoint.inputs | inputs)
        if problems:
            return VoteResult("invalid-answer", card, problems)
        self._amend(run, request, actor, inputs, [actor.principal], by_caller=False)
        return VoteResult("edited", card)

    def _require_may_edit(self, request: Request, actor: Actor, inputs: dict[str, Any]) -> None:
        locked = inputs.keys() - request.question.editable.keys()
        if locked:
            raise Forbidden(message("only the key that started this run can change `{name}`", name=min(locked)))
        denial = self._why_may_not_vote(self._vote_check(request, VoteAttempt(actor)))
        if denial == "being-revised":
            raise Conflict(message("changes have been requested, so only the key that started this run can amend it"))
        if denial:
            raise Forbidden(message("only the key that started this run, or an approver's, can amend it"))

    def _amend(
        self,
        run: Run,
        request: Request,
        actor: Actor,
        inputs: dict[str, Any],
        editors: list[str],
        *,
        by_caller: bool,
        removed: Collection[str] = (),
    ) -> None:
        """Change the inputs, and replace the open request with one for the changed action."""
        rules = self.config.rules
        people = [rules.identify(name).key for name in editors]
        redaction.require_none(rules, inputs)
        changes = change_inputs(Runner(self.tx, self.config, run), inputs, people, removed)
        run.checkpoint.epoch += 1
        edited = [change.name for change in changes]
        note_editor(run.checkpoint, edited, None if by_caller else rules.identify(actor.principal).name)
        self.tx.audit("request.amended", run.id, **audit_details(request), actor=actor, inputs=edited)
        lifecycle.supersede(self.tx, rules, request, changes, edited=True)
        advance_run(self.tx, self.config, run, request)
        spending.require_not_refused(run)
        if run.checkpoint.asking is None:  # raising undoes the edit, so the open request lives on
            raise Conflict(message("this cannot be amended: {why}", why=self._why_nobody_is_asked(run)))
        newer = requests.latest(self.tx, run.checkpoint.asking.request_id)
        revisions.check_revision(newer.question)
        self._require_enough_in_groups(newer)

    def _require_enough_in_groups(self, request: Request) -> None:
        """A job would count a group only after the commit, and too few would then end the run."""
        if request.ballot.asked:
            return
        with suppress(Unavailable):
            approvers = lifecycle.approvers_of(self.tx, self.config.rules, request, self.lookups)
            if not approvers.can_be_met():
                raise Conflict(
                    message("this cannot be amended: {why}", why=lifecycle.cannot_be_met(request, approvers))
                )

    def _why_nobody_is_asked(self, run: Run) -> str:
        newest = requests.of_run(self.tx, run.id)[-1]
        if newest.ballot.problem:  # made afresh, as a stored sentence cannot be translated
            approvers = lifecycle.approvers_of(self.tx, self.config.rules, newest, self.lookups)
            return lifecycle.cannot_be_met(newest, approvers)
        latest_first = reversed(records.steps_of(self.tx, run))
        error = next((step.error for step in latest_first if step.error), run.error)
        return error["message"] if error else message("the gate would not ask again")

    def _refused(self, request: Request | None, attempt: VoteAttempt, result: VoteResult) -> VoteResult:
        """Put a refusal in the audit log, unless this actor has had too many lately."""
        left_out = self.refusals.admit(attempt.actor.principal, self.tx.now)
        if left_out is not None:
            details = {"request": request and request.id, "reason": result.code, "left_out": left_out}
            self.tx.audit("decision.refused", request.run_id if request else None, actor=attempt.actor, **details)
        return result

    def _lock_to_decide(self, ref: RequestRef, actor: Actor) -> Run:
        run = records.lock(self.tx, ref.run_id)
        authorize(Principal.of(self.config.rules, actor), "request.decide", as_resource(run))
        return run

    def _is_known_in(self, team: str, actor: Actor) -> bool:
        """No team lists an outside system, so it is an outsider wherever no policy names it."""
        rules = self.config.rules
        if not rules.teams.named or actor.asserted is None:
            return True
        return any(actor.asserted.system in each.systems for each in rules.policies.values() if each.team == team)

    def _lock_by_token(self, attempt: VoteAttempt) -> tuple[Run, Request] | None:
        token = attempt.token
        if token is None:
            return None

        def read_ahead() -> None:
            requests.read_ahead(self.tx, token.request_id)
            deliveries.read_ahead(self.tx, token.delivery_id)

        try:
            run = records.lock_by_request(self.tx, token.request_id, read_ahead)
        except NotFound:
            return None
        return run, requests.load(self.tx, token.request_id)

    def _lock_by_form_token(self, attempt: VoteAttempt) -> tuple[Run, Request] | None:
        """Any other button's token stands for a vote on the action as it is."""
        return self._lock_by_token(attempt) if attempt.token and attempt.token.choice == "respond" else None

    def _open_request(self, run: Run) -> Request:
        if run.checkpoint.asking is None:
            raise Conflict(_why_not_asking(run))
        request = requests.load(self.tx, run.checkpoint.asking.request_id)
        if self.tx.now >= request.expires_at:
            raise Conflict(message("the request has expired"))
        return request

    def _request_meant(self, run: Run, ref: RequestRef) -> Request:
        """The run's open request, if that is certainly the one that the caller saw."""
        request = self._open_request(run)
        if ref.request_id not in (None, request.id) or ref.step_run_id not in (None, request.intent.step_run):
            raise Conflict(
                message(
                    "that is not the open request; read the execution again and answer {request}", request=request.id
                )
            )
        if ref.fingerprint not in (None, request.fingerprint):
            raise Conflict(message("the action has changed since you read it; read the execution again"))
        # A step's id outlives an amendment, so it cannot say which version was seen.
        step_is_enough = ref.step_run_id is not None and not request.question.changes
        if ref.request_id is None and request.version > 1 and not step_is_enough:
            raise Conflict(
                message(
                    "this run has asked more than once; say what you answer with `requestId`: {request}",
                    request=request.id,
                )
            )
        return request

    def _vote_check(self, request: Request, attempt: VoteAttempt) -> VoteCheck:
        return VoteCheck(self.tx, self.config.rules, self.config.keys, self.lookups, request, attempt)

    def _why_may_not_vote(self, check: VoteCheck) -> VoteCode | None:
        found = check.check_may_vote(self.config.rules.identify(check.attempt.actor.principal))
        return found if isinstance(found, str) else None

    def _definition(self, run: Run) -> Definition:
        return records.definition_of(self.tx, run, self.config.workflows)

    def _is_plain_approval(self, run: Run, request: Request) -> bool:
        return isinstance(self._definition(run).gate(request.intent.step), WaitForApproval)


def _why_not_asking(run: Run) -> str:
    if run.finished_at is not None:
        return message("execution {run} is not waiting for an answer: it has already ended", run=run.id)
    if run.checkpoint.requests:
        return message("execution {run} is not waiting for an answer: its request is already closed", run=run.id)
    return message("execution {run} is not waiting for an answer: it has not asked anyone yet", run=run.id)
