"""Where a vote is checked and counted, whichever way it came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import bindparam, delete, text

from nodgate_engine.approvals import deliveries, external_resume, lifecycle, redaction, requests, tokens
from nodgate_engine.approvals.approvers import DenialReason, Entitlement, accounts_are_active, votes_needed
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.approvals.tokens import Token
from nodgate_engine.cards import NOTE_FIELDS, Card, Question
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.keys import SigningKey
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Assertion, Person, platform_of
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import nonces
from nodgate_engine.values import dump_json
from nodgate_engine.workflow import schemas

AssertionRefusal = Literal["replayed", "untrusted-system", "unknown-actor", "wrong-fingerprint", "not-an-approval"]

VoteCode = (
    DenialReason
    | AssertionRefusal
    | Literal[
        "decided",
        "counted",
        "edited",
        "entitled",
        "stale",
        "invalid-answer",
        "bad-token",
        "wrong-card",
        "switched-off",
        "chat-sign-in",
        "sign-in-again",
        "closed",
        "changed",
        "ineligible",
        "directory-down",
        "behind",
    ]
)
NextStep = Literal["done", "open-form", "confirm", "refused"]

SIGNATURE_MAX_AGE = 300.0
"""Of a signature, in seconds."""
# Far longer than a signature lives, as replicas' clocks may differ.
_NONCES_KEPT = 3600.0

_SPEND = text("INSERT INTO nonces (system, nonce, used_at) VALUES (:system, :nonce, :now) ON CONFLICT DO NOTHING")
_SWEEP = delete(nonces).where(nonces.c.used_at < bindparam("before"))
_NEXT_STEPS: dict[VoteCode, NextStep] = {
    "decided": "done",
    "counted": "done",
    "edited": "done",
    "entitled": "open-form",
    "invalid-answer": "open-form",
    "stale": "confirm",
}


@dataclass(frozen=True)
class Signed:
    """What the system's signature binds its answer to."""

    nonce: str
    fingerprint: str


@dataclass(frozen=True)
class VoteAttempt:
    actor: Actor
    token: Token | None = None
    """Required of anyone in chat."""
    answer: dict[str, Any] | None = None
    """The form's values. With a `respond` token, None only asks whether the actor could answer."""
    signed: Signed | None = None
    """Required of an outside system."""


@dataclass(frozen=True)
class VoteResult:
    code: VoteCode
    card: Card | None = None
    """The request as it now stands, with fresh tokens if it is still open."""
    problems: Mapping[str, str] = field(default_factory=dict)
    repeated: bool = False
    """The same tap was counted before, and is answered as it was then."""
    account: str = ""
    """For `unlinked`, the account to link."""

    @property
    def accepted(self) -> bool:
        return self.code in ("decided", "counted", "entitled")

    @property
    def next_step(self) -> NextStep:
        """What a platform should do for the person now."""
        return _NEXT_STEPS.get(self.code, "refused")


@dataclass
class VoteCheck:
    """One attempt on one request, inside the transaction that holds the run's lock. A refusal changes nothing."""

    tx: Tx
    rules: Rules
    keys: Sequence[SigningKey]
    lookups: Lookups
    request: Request
    attempt: VoteAttempt
    delivery: Delivery | None = None

    def decide(self) -> VoteResult:
        actor, token = self.attempt.actor, self.attempt.token
        person = self.rules.identify(actor.principal)
        if ruling := self._check_assertion():
            return ruling
        freshness = self._check_token(token) if actor.in_chat else "fresh"
        if freshness == "forged":
            return VoteResult("bad-token")
        if token and any(vote.who == person.key and vote.nonce == token.nonce for vote in self.request.ballot.votes):
            return self._as_before()
        seat = self.check_may_vote(person, approving=self._approves())
        if not isinstance(seat, Entitlement):
            return VoteResult(seat) if seat == "wrong-card" else self.rule(seat)
        if freshness == "stale":
            return self.rule("stale")
        if self._only_asks():
            return self.rule("entitled")
        return self._vote(person, seat)

    def rule(self, code: VoteCode, **details: Any) -> VoteResult:
        if code == "unlinked":
            voters = lifecycle.approvers_of(self.tx, self.rules, self.request, self.lookups)
            details["account"] = voters.unlinked_account(self.rules.identify(self.attempt.actor.principal))
        return VoteResult(
            code, deliveries.draw(self.rules, self.keys, self.request, self.delivery, self.tx.now), **details
        )

    def check_may_vote(self, person: Person, *, approving: bool = True) -> Entitlement | VoteCode:
        actor, request = self.attempt.actor, self.request
        if self.delivery and not _meant_for(self.delivery, actor, person):
            return "wrong-card"
        if request.state != "pending" or self.tx.now >= request.expires_at:
            return "closed"
        if (actor.chat_account or actor.asserted) and (refusal := self._chat_bar()):
            return refusal
        if lifecycle.outdated(self.tx, self.rules, request):
            return "changed"
        try:
            voters = lifecycle.approvers_of(self.tx, self.rules, request, self.lookups)
            seat = voters.seat_for(person) if approving else voters.seat_to_reject(person)
            if isinstance(seat, Entitlement) and not accounts_are_active(self.rules, actor, self.lookups):
                return "ineligible"
        except Unavailable:
            return "directory-down"
        within = self.rules.policies[request.policy].signed_in_within
        if isinstance(seat, Entitlement) and within and self.tx.now - (actor.signed_in_at or 0) > within:
            return "sign-in-again"
        return seat

    def _only_asks(self) -> bool:
        token = self.attempt.token
        return token is not None and token.choice == "respond" and self.attempt.answer is None

    def _approves(self) -> bool:
        """False for a no, and for opening a form in which they could say no."""
        token, answer = self.attempt.token, self.attempt.answer or {}
        if token and token.choice != "respond":
            return token.choice == "approve"
        return not (self.request.question.is_approval and (self._only_asks() or answer.get("approved") is False))

    def _chat_bar(self) -> VoteCode | None:
        actor, policy = self.attempt.actor, self.request.policy
        if not (actor.in_chat or actor.asserted):
            return "chat-sign-in" if external_resume.distrusts(self.tx, self.rules, actor, policy) else None
        self.rules = external_resume.in_force(self.tx, self.rules)  # so that the card drawn in answer has no buttons
        return None if self.rules.chat_decides(policy) else "switched-off"

    def _as_before(self) -> VoteResult:
        return self.rule("counted" if self.request.state == "pending" else "decided", repeated=True)

    def _check_assertion(self) -> VoteResult | None:
        assertion, signed = self.attempt.actor.asserted, self.attempt.signed
        if assertion is None:
            return None
        if signed is None:
            return VoteResult("bad-token")
        if objection := check_assertion(self.tx, self.rules, self.request, assertion, signed):
            return VoteResult(objection)
        approved = (self.attempt.answer or {}).get("approved")
        repeated = any(repeats(vote, assertion, approved) for vote in self.request.ballot.votes)
        return self._as_before() if repeated else None

    def _check_token(self, token: Token | None) -> str:
        self.delivery = deliveries.load(self.tx, token.delivery_id) if token else None
        if token is None or self.delivery is None or self.delivery.request_id != self.request.id:
            return "forged"
        return tokens.verify(self.keys, token, self.request, self.tx.now, self.rules.token_ttl)

    def _vote(self, person: Person, seat: Entitlement) -> VoteResult:
        token, question = self.attempt.token, self.request.question
        given = dict(self.attempt.answer or {})
        if token and token.choice != "respond":
            given["approved"] = token.choice == "approve"
        answer, problems = _read_answer(question, given, self.request.ballot.votes)
        if problems := redaction.problems(self.rules, given) or problems:
            return self.rule("invalid-answer", problems=problems)
        approved = not question.is_approval or answer["approved"] is True
        note = next((answer[name] for name in (*NOTE_FIELDS, *question.fields) if _is_note(answer.get(name))), "")
        vote = Vote(
            actor=self.attempt.actor,
            who=person.key,
            name=person.name,
            seat=seat.holder.key,
            basis=seat.basis,
            stage=self.request.ballot.stage,
            approved=approved,
            answer=answer,
            note=note,
            nonce=token.nonce if token else None,
            at=self.tx.now,
        )
        return self.rule((self._later_stage_bar(vote) if approved else None) or self._count(vote))

    def _later_stage_bar(self, vote: Vote) -> VoteCode | None:
        """One person has one vote, so a stage that cannot do without them must keep it."""
        ballot = self.request.ballot
        before = lifecycle.approvers_of(self.tx, self.rules, self.request, self.lookups)
        if ballot.stage == len(before.policy.all_stages) - 1:
            return None
        after = replace(before, ballot=ballot.model_copy(update={"votes": [*ballot.votes, vote]}))
        try:
            return "needed-later" if not after.can_be_met() and before.can_be_met() else None
        except Unavailable:
            return "directory-down"

    def _count(self, vote: Vote) -> VoteCode:
        tx, request, ballot = self.tx, self.request, self.request.ballot
        policy = self.rules.policies[request.policy]
        stage_met = votes_needed(policy, ballot, ballot.stage) <= 1
        if not vote.approved or (stage_met and ballot.stage == len(policy.all_stages) - 1):
            lifecycle.close(tx, self.rules, request, "approved" if vote.approved else "rejected", vote)
            return "decided"
        if stage_met:
            ballot.stage, ballot.stage_began_at = ballot.stage + 1, tx.now
            ballot.asked, ballot.escalated, ballot.reminded_at = False, False, None
            queue.enqueue(tx, lifecycle.TIMER_JOB, request.id)
        requests.save_if_unchanged(tx, request, "pending", vote)
        tx.audit("request.voted", request.run_id, **requests.vote_audit_details(self.rules, request, vote))
        deliveries.redraw(tx, request.id)
        return "counted"


def decide(hearing: VoteCheck) -> VoteResult:
    """Token, actor, policy, then the conditional update. The edge has already verified the platform's signature."""
    ruling = hearing.decide()
    if ruling.code == "changed":
        # Its votes would be void before they were acted on, so ask again at once.
        changes = lifecycle.outdated(hearing.tx, hearing.rules, hearing.request)
        lifecycle.supersede(hearing.tx, hearing.rules, hearing.request, changes)
        return hearing.rule("changed")
    return ruling


def _read_answer(
    question: Question, given: dict[str, Any], votes: Sequence[Vote]
) -> tuple[dict[str, Any], Mapping[str, str]]:
    form = question.form
    if question.is_approval and not isinstance(given.get("approved"), bool):
        return given, {"approved": message("must be true or false")}
    if question.is_approval and not given["approved"]:
        form, votes = {key: value for key, value in form.items() if key != "required"}, ()  # a no needs no form
    # The first approver's values stand, or the last one could choose them alone.
    agreed = question.terms(votes[0].answer) if votes else {}
    answer = schemas.defaults(form) | agreed | given
    disputed = {
        name: message(
            "{person} has already approved this as {value}; agree or reject",
            person=votes[0].name,
            value=dump_json(agreed.get(name))[:100],
        )
        for name, value in question.terms(answer).items()
        if votes and dump_json(value) != dump_json(agreed.get(name))
    }
    return answer, disputed or schemas.problems(form, answer)


def _meant_for(delivery: Delivery, actor: Actor, person: Person) -> bool:
    if platform_of(delivery.address) != actor.via:
        return False
    return not delivery.personal or delivery.address.casefold() in person.spellings


def _is_note(value: object) -> bool:
    return isinstance(value, str) and bool(value)


def asserted_actor(rules: Rules, assertion: Assertion, algorithm: str) -> Actor:
    principal = rules.person_behind(assertion.system, assertion.account) or f"outside:{assertion.system}"
    credential = f"asserted by {assertion.system} ({algorithm})"
    return Actor(principal=principal, via="system", credential=credential, asserted=assertion)


def systems_that_may_answer(tx: Tx, rules: Rules, request: Request) -> tuple[str, ...]:
    """Those whose answer could count now."""
    policy = rules.policies.get(request.policy)
    if not (policy and policy.systems and request.state == "pending" and request.question.is_approval):
        return ()
    return policy.systems if external_resume.in_force(tx, rules).chat_decides(request.policy) else ()


def check_assertion(
    tx: Tx, rules: Rules, request: Request, assertion: Assertion, signed: Signed
) -> AssertionRefusal | None:
    """Spends the nonce whatever follows, or an answer that is refused now could be played again later."""
    tx.execute(_SWEEP, before=tx.now - _NONCES_KEPT)
    if not tx.changes(_SPEND, system=assertion.system, nonce=signed.nonce, now=tx.now):
        return "replayed"
    policy = rules.policies.get(request.policy)
    if policy is None or assertion.system not in policy.systems:
        return "untrusted-system"
    if signed.fingerprint != request.fingerprint:
        return "wrong-fingerprint"
    if rules.person_behind(assertion.system, assertion.account) is None:
        return "unknown-actor"
    return None if request.question.is_approval else "not-an-approval"


def repeats(vote: Vote, assertion: Assertion, approved: object) -> bool:
    return vote.actor.asserted == assertion and vote.approved is approved
