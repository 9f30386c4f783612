"""One decision in full: who voted, on what, what was sent and what came of it. Secrets are masked.

Evidence files hold these records, and auditors keep those for years. A new field therefore needs a default.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from sqlalchemy import select

from nodgate_engine.approvals import deliveries, redaction, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.cards import Action, Card, Progress, Question
from nodgate_engine.files import File
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.retention import PRUNED
from nodgate_engine.runs.records import DIRECT
from nodgate_engine.store import Tx, tables
from nodgate_engine.values import Record, iso

Outcome = Literal["approved", "automatic", "lapsed", "rejected", "expired", "cancelled", "superseded"]
"""`lapsed` was approved, and then had to be asked again."""
Depth = Literal["summary", "writes", "everything"]

_OPERATIONS_AT_A_TIME = 200
"""The event loop serves others only between queries."""
_RUN = tables.runs.c
_OPERATION = tables.operations.c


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
    runs = _runs(tx, {each.run_id for each in closed})
    calls = _Calls(tx, runs) if depth != "summary" else None
    return [_record(tx, rules, each, runs[each.run_id], calls, whole=depth == "everything") for each in closed]


def _runs(tx: Tx, run_ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    wanted = select(_RUN["id", "team", "workflow_id", "triggered_by", "started_by", "outcome", "pruned_at"])
    return {row["id"]: row for row in tx.rows(wanted.where(_RUN.id.in_(list(run_ids))))}


class _Calls:
    """The writes of some runs, and of the runs that those have started."""

    def __init__(self, tx: Tx, runs: dict[str, dict[str, Any]]) -> None:
        self.pruned_runs: set[str] = set()
        self._by_run: dict[str, list[Operation]] = defaultdict(list)
        self._by_approval: dict[str, list[Operation]] = defaultdict(list)
        seen: set[str] = set()
        while runs:
            seen |= runs.keys()
            self.pruned_runs |= {key for key, run in runs.items() if run["pruned_at"] is not None}
            children = set()
            for write in _writes_of(tx, list(runs)):
                self._add(write)
                if write.plan.child and write.receipt:
                    children.add(write.receipt["executionId"])
            runs = _runs(tx, children - seen) if children - seen else {}

    def released_by(self, request: Request) -> list[Operation]:
        own = self._sent_on_decline(request) if request.state == "rejected" else self._by_approval[request.id]
        return list({each.id: each for each in self._with_children(own)}.values())

    def _add(self, write: Operation) -> None:
        self._by_run[write.run_id].append(write)
        for request_id in write.plan.approvals:
            self._by_approval[request_id].append(write)

    def _sent_on_decline(self, request: Request) -> list[Operation]:
        ids = {action.operation_id for action in request.on_decline}
        in_loops = {action.step for action in request.on_decline if not action.operation_id}
        return [
            each
            for each in self._by_run[request.run_id]
            if (each.plan.made_from if each.plan.is_later_part else each.id) in ids
            or (each.step in in_loops and each.created_at >= (request.closed_at or 0))
        ]

    def _with_children(self, writes: Sequence[Operation]) -> Iterator[Operation]:
        for write in writes:
            yield write
            if write.plan.child and write.receipt and not write.plan.undoes:
                of_child = self._by_run[write.receipt["executionId"]]
                # Only what names this write as its launch, or undoes such a write: a receipt has no seal.
                launched = {each.id for each in of_child if each.plan.launched_by == write.id}
                own = [each for each in of_child if launched & {each.id, each.plan.made_from}]
                yield from self._with_children(own)


def _writes_of(tx: Tx, run_ids: Sequence[str]) -> Iterator[Operation]:
    """Oldest first, without the compensations that were never needed."""
    wanted = select(_OPERATION.id).where(_OPERATION.run_id.in_(run_ids), _OPERATION.state != "registered")
    ids = tx.execute(wanted.order_by(_OPERATION.created_at, _OPERATION.id)).scalars().all()
    for start in range(0, len(ids), _OPERATIONS_AT_A_TIME):
        for each in operations.load_many(tx, ids[start : start + _OPERATIONS_AT_A_TIME]):
            was_unneeded = each.plan.undoes and each.state == "cancelled" and not each.tries.sent
            if each.plan.is_write and not was_unneeded:
                yield each


def _record(
    tx: Tx, rules: Rules, request: Request, run: dict[str, Any], calls: _Calls | None, *, whole: bool
) -> DecisionRecord:
    is_pruned = run["pruned_at"] is not None
    released = calls.released_by(request) if calls else []
    pruned_runs = calls.pruned_runs if calls else set()
    is_sealed = _is_sealed(tx, request, is_pruned=is_pruned, with_contents=whole)
    # No seal covers what retention has been through, so none of its texts is passed on, whatever the rows hold.
    question = request.question.without_content(PRUNED) if is_pruned else request.question
    card = _masked(rules, request, question, [_as_action(each, pruned_runs) for each in released])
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
        votes=tuple(_votes(rules, request, is_pruned=is_pruned)),
        files_sha256=request.intent.file_digests,
        result=(request.progress or Progress()).result if request.state == "approved" else "",
        run_outcome=run["outcome"],
        pruned_at=iso(run["pruned_at"]) if is_pruned else None,
        is_sealed=is_sealed and not any(each.altered and each.run_id not in pruned_runs for each in released),
        writes=tuple(map(_write, released, card.actions)),
        shown=_shown(tx, rules, request) if whole and not is_pruned else None,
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


def _votes(rules: Rules, request: Request, *, is_pruned: bool) -> list[CastVote]:
    found = []
    asked = request.ballot.changes_requested
    for each in sorted([*request.ballot.votes, *([asked] if asked else [])], key=lambda each: each.at):
        answer: Any = "changes-requested"
        values = {}
        if isinstance(each, Vote):
            answer = "automatic" if each.actor.kind == "policy" else "approved" if each.approved else "rejected"
            values = request.question.terms(each.answer)
        by = Party(id=each.who, name=each.name) if answer == "automatic" else _party(rules, each.who)
        vote = CastVote(
            by=by,
            on_behalf_of=None if each.seat == each.who else _party(rules, each.seat),
            answer=answer,
            at=iso(each.at),
            via=each.actor.via,
            system=each.actor.asserted.system if each.actor.asserted else "",
            account=each.actor.principal,
            note=each.note and PRUNED if is_pruned else each.note,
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
    route = {"connector": call.connector, "target": call.target, "method": call.method}
    return Action(step=operation.step, operation_id=operation.id, **route, **contents)


def _masked(rules: Rules, request: Request, question: Question, actions: Sequence[Action]) -> Card:
    names = {"request_id": request.id, "run_id": request.run_id, "fingerprint": request.fingerprint}
    card = Card(
        **names,
        expires_at=request.expires_at,
        question=question,
        actions=tuple(actions),
        on_decline=(),
        state=request.state,
    )
    return redaction.masked(rules, card)


def _write(operation: Operation, masked: Action) -> Write:
    error = operation.outcome.error if operation.state != "succeeded" else None
    return Write(
        **masked.model_dump(include={"step", "connector", "method", "where", "headers", "text"}),
        files=masked.files,
        operation=operation.id,
        is_compensation=operation.plan.undoes is not None,
        was_sent=operation.tries.sent > 0 or bool(operation.plan.child and operation.receipt),
        state="unknown" if operation.is_unknown else operation.state,
        problem=str((error or {}).get("message", "")),
    )


def _shown(tx: Tx, rules: Rules, request: Request) -> Shown:
    card = deliveries.draw(rules, (), request, None, tx.now)
    return Shown(question=card.question, actions=card.actions, on_decline=card.on_decline)
