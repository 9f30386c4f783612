"""One decision in full: who voted, on what, what was sent and what came of it. Secrets are masked.

Evidence files hold these records, and auditors keep those for years. A new field therefore needs a default.
"""

from collections.abc import Sequence
from typing import Any, Literal

from nodgate_engine.approvals import deliveries, paused_cards, redaction, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import ChangeRequest, Request, Vote
from nodgate_engine.cards import Action, Card, Progress, Question
from nodgate_engine.decisions.secret_inputs import SecretInputs
from nodgate_engine.decisions.writes import Writes, load_runs
from nodgate_engine.files import File
from nodgate_engine.operations.records import Operation
from nodgate_engine.retention import PRUNED
from nodgate_engine.runs.records import DIRECT
from nodgate_engine.store import Tx
from nodgate_engine.values import Record, iso

Outcome = Literal["approved", "automatic", "lapsed", "rejected", "expired", "cancelled", "superseded"]
"""`lapsed` was approved, and then had to be asked again."""
Depth = Literal["summary", "writes", "everything"]


class Party(Record):
    id: str
    """Their key under `people`, or their account."""
    name: str


class CastVote(Record):
    by: Party
    """For an automatic vote, the policy."""
    on_behalf_of: Party | None
    answer: Literal["approved", "rejected", "automatic", "changes-requested"]
    at: str
    via: str
    system: str
    """The outside system that answered for them, if one did."""
    account: str
    """As the platform, the sign-in or the key vouched for it."""
    note: str
    values: dict[str, Any]
    """What they entered in the request's form."""


class Write(Record):
    """A call that the decision released."""

    operation: str
    step: str
    connector: str | None
    method: str
    where: str
    headers: dict[str, str]
    text: str
    files: tuple[File, ...]
    is_compensation: bool
    was_sent: bool
    """At least one try left, or its caller claimed it."""
    state: str
    problem: str


class Shown(Record):
    """The request as it was frozen."""

    question: Question
    actions: tuple[Action, ...]
    on_decline: tuple[Action, ...]


class DecisionRecord(Record):
    request: str
    run: str
    fingerprint: str
    team: str
    workflow: str
    is_direct: bool
    """Its caller carried the action out, and `workflow` is the action's name."""
    policy: str
    title: str
    amount: str | None
    """An exact decimal, as the policy read it."""
    amount_text: str
    """As its approvers read it."""
    caller: Party
    requesters: tuple[Party, ...]
    asked_at: str
    decided_at: str
    outcome: Outcome
    is_approval: bool
    """Otherwise it was a form, and `approved` means that it was answered."""
    votes: tuple[CastVote, ...]
    files_sha256: tuple[str, ...]
    result: str
    """What its card says became of an approval."""
    run_outcome: str | None
    pruned_at: str | None
    """When retention removed its texts."""
    is_sealed: bool
    """False if the database no longer holds it as the gateway left it, so that none of it can be relied on."""
    writes: tuple[Write, ...] = ()
    shown: Shown | None = None


def load(tx: Tx, rules: Rules, request_ids: Sequence[str], depth: Depth) -> list[DecisionRecord]:
    """These closed requests, in the same order."""
    found = requests.load_many(tx, request_ids)
    closed = [found[each] for each in request_ids if each in found]
    runs = load_runs(tx, {each.run_id for each in closed})
    calls = Writes(tx, runs) if depth != "summary" else None
    return [_record(tx, rules, each, runs[each.run_id], calls, whole=depth == "everything") for each in closed]


def _record(
    tx: Tx, rules: Rules, request: Request, run: dict[str, Any], calls: Writes | None, *, whole: bool
) -> DecisionRecord:
    is_pruned = run["pruned_at"] is not None
    released = calls.released_by(request) if calls else []
    runs = {run["id"]: run} | {each.run_id: calls.runs[each.run_id] for each in released if calls}
    pruned_runs = {key for key, row in runs.items() if row["pruned_at"] is not None}
    secrets = SecretInputs(tx, rules, request, runs)
    is_sealed = _is_sealed(tx, request, is_pruned=is_pruned, with_contents=whole)
    # No seal covers what retention has been through, so none of its texts is passed on, whatever the rows hold.
    question = request.question.without_content(PRUNED) if is_pruned else request.question
    sent = secrets.actions([_as_action(each, pruned_runs) for each in released])
    card = _masked(rules, request, secrets.question(question), sent)
    card = paused_cards.mark(tx, request, card)
    record = DecisionRecord(
        request=request.id,
        run=request.run_id,
        fingerprint=request.fingerprint,
        team=run["team"],
        workflow=run["workflow_id"].removeprefix("action:"),
        is_direct=run["triggered_by"] == DIRECT,
        policy=request.policy,
        title=card.question.title,
        amount=request.intent.amount,
        amount_text=request.amount_text,
        caller=Party(id=run["started_by"], name=rules.name_of_caller(run["started_by"])),
        requesters=tuple(_party(rules, each) for each in request.ballot.requesters),
        asked_at=iso(request.created_at),
        decided_at=iso(request.closed_at or 0),
        outcome=_outcome(request),
        is_approval=question.is_approval,
        votes=tuple(_votes(rules, request, secrets, is_pruned=is_pruned)),
        files_sha256=request.intent.file_digests,
        result=card.progress.result if card.progress else "",
        run_outcome=run["outcome"],
        pruned_at=iso(run["pruned_at"]) if is_pruned else None,
        is_sealed=is_sealed and not any(each.altered and each.run_id not in pruned_runs for each in released),
        writes=tuple(_write(*each, secrets) for each in zip(released, card.actions, strict=True)),
        shown=_shown(tx, rules, request, secrets) if whole and not is_pruned else None,
    )
    plain = record.model_dump(mode="json")
    clean = rules.redact(plain)
    return record if clean is plain else DecisionRecord.model_validate(clean)


def _is_sealed(tx: Tx, request: Request, *, is_pruned: bool, with_contents: bool) -> bool:
    if is_pruned:
        return requests.can_be_proved(tx, request)
    if request.state in requests.ACTED_ON:
        return not request.altered
    if not requests.has_sealed_ballot(tx, request):
        return False
    return not with_contents or _frozen_digest(request.seal) == _frozen_digest(requests.seal_row(tx, vars(request)))


def _frozen_digest(seal: str | None) -> str:
    return (seal or "").rpartition(".")[2]


def _outcome(request: Request) -> Outcome:
    votes = request.ballot.votes
    if request.state == "approved" and any(vote.actor.kind == "policy" for vote in votes):
        return "automatic"
    if request.state == "superseded" and any(vote.approved and vote.at == request.closed_at for vote in votes):
        return "lapsed"
    return "cancelled" if request.state == "pending" else request.state  # which only an altered row can be


def _party(rules: Rules, key: str) -> Party:
    return Party(id=key, name=rules.name_of(key))


def _votes(rules: Rules, request: Request, secrets: SecretInputs, *, is_pruned: bool) -> list[CastVote]:
    found = []
    asked = request.ballot.changes_requested
    answers: list[Vote | ChangeRequest] = [*request.ballot.votes, *([asked] if asked else [])]
    for each in sorted(answers, key=lambda each: each.at):
        answer: Any = "changes-requested"
        values = {}
        if isinstance(each, Vote):
            answer = "automatic" if each.actor.kind == "policy" else "approved" if each.approved else "rejected"
            values = secrets.answer(request.question.terms(each.answer), request.question)
        by = Party(id=each.who, name=each.name) if answer == "automatic" else _party(rules, each.who)
        vote = CastVote(
            by=by,
            on_behalf_of=None if each.seat == each.who else _party(rules, each.seat),
            answer=answer,
            at=iso(each.at),
            via=each.actor.via,
            system=each.actor.asserted.system if each.actor.asserted else "",
            account=each.actor.principal,
            note=each.note and PRUNED if is_pruned else secrets.text(each.note),
            values={} if is_pruned else values,
        )
        found.append(vote)
    return found


def _as_action(operation: Operation, pruned_runs: set[str]) -> Action:
    """In the form in which a card is masked, which also finds a secret that an address or a body has encoded."""
    call = operation.plan.call
    contents: dict[str, Any] = {"where": PRUNED}
    if operation.run_id not in pruned_runs:
        contents = {"where": call.where, "headers": call.headers, "text": call.text, "files": call.files}
    return Action(
        step=operation.step,
        operation_id=operation.id,
        connector=call.connector,
        target=call.target,
        method=call.method,
        **contents,
    )


def _masked(rules: Rules, request: Request, question: Question, actions: Sequence[Action]) -> Card:
    card = Card(
        request_id=request.id,
        run_id=request.run_id,
        fingerprint=request.fingerprint,
        expires_at=request.expires_at,
        question=question,
        actions=tuple(actions),
        on_decline=(),
        state=request.state,
        progress=(request.progress or Progress()) if request.state == "approved" else None,
    )
    return redaction.masked(rules, card)


def _write(operation: Operation, masked: Action, secrets: SecretInputs) -> Write:
    error = operation.outcome.error if operation.state != "succeeded" else None
    return Write(
        **masked.model_dump(include={"step", "connector", "method", "where", "headers", "text"}),
        files=masked.files,
        operation=operation.id,
        is_compensation=operation.plan.undoes is not None,
        was_sent=operation.tries.sent > 0 or bool(operation.plan.child and operation.receipt),
        state="unknown" if operation.is_unknown else operation.state,
        problem=secrets.text(str((error or {}).get("message", ""))),
    )


def _shown(tx: Tx, rules: Rules, request: Request, secrets: SecretInputs) -> Shown:
    card = deliveries.draw(rules, (), request, None, tx.now)
    return Shown(
        question=secrets.question(card.question),
        actions=secrets.actions(card.actions),
        on_decline=secrets.actions(card.on_decline),
    )
