"""Where a vote is checked and counted, whether it came from chat, the console, the API or an outside system.

`decide` runs the checks of `VoteCheck` in order: the token or signature, the voter, then the answer.
`count_vote` counts a vote that has passed them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import bindparam, delete, text

from nodgate_engine.approvals import (
    card_amounts,
    deliveries,
    editing,
    external_resume,
    first_vote,
    lifecycle,
    paused_cards,
    real_values,
    redaction,
    requests,
    suspensions,
    tokens,
)
from nodgate_engine.approvals.approvers import Approvers, DenialReason, Entitlement, accounts_are_active, votes_needed
from nodgate_engine.approvals.audit_details import vote_audit_details
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.approvals.tokens import Token, TokenStatus
from nodgate_engine.cards import NOTE_FIELDS, Card, Question
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.keys import SigningKey
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Assertion, Person, platform_of
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import nonces
from nodgate_engine.workflow import schemas

AssertionRefusal = Literal["replayed", "untrusted-system", "unknown-actor", "wrong-fingerprint", "not-an-approval"]
VoteCode = (
    DenialReason
    | AssertionRefusal
    | Literal[
        "decided",  # the vote closed the request
        "counted",  # and more votes are needed
        "edited",  # a new request takes this one's place
        "changes-requested",  # by this attempt
        "being-revised",  # changes have been requested, so it can only be rejected
        "not-revisable",
        "entitled",  # they may answer, and have not yet
        "stale",  # the token is too old, so they must confirm with a fresh one
        "invalid-answer",
        "bad-token",
        "wrong-card",  # it was sent to someone else, or on another platform
        "switched-off",  # external resume is off
        "chat-sign-in",  # and they signed in to the console through a chat account
        "sign-in-again",  # the policy has `signed_in_within`
        "closed",
        "changed",  # the policy has changed, or earlier votes are void
        "ineligible",  # an account of theirs is not active
        "suspended",
        "directory-down",
        "behind",  # this replica lacks the newest rules
    ]
)
NextStep = Literal["done", "open-form", "confirm", "refused"]
_NEXT_STEPS: dict[VoteCode, NextStep] = {
    "decided": "done",
    "counted": "done",
    "edited": "done",
    "changes-requested": "done",
    "entitled": "open-form",
    "invalid-answer": "open-form",
    "stale": "confirm",
}


@dataclass(frozen=True)
class Signed:
    """What an outside system's signature binds its answer to."""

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
    wants_decided_card: bool = True
    """False if, should this vote decide, its answer would not show the card. The card's own job draws it anyway."""
    mark: str = ""
    """The first vote's, from a page that showed its values. In chat the token has it."""


@dataclass(frozen=True)
class VoteResult:
    code: VoteCode
    card: Card | None = None
    """The request as it now stands, with fresh tokens if it is still open."""
    problems: Mapping[str, str] = field(default_factory=dict)
    """For `invalid-answer`, what is wrong with each field."""
    missed_first_vote: bool = False
    """For `invalid-answer`: it differs from the first approver's values, which they had not been shown."""
    repeated: bool = False
    """The same tap was counted before, and is answered as it was then."""
    account: str = ""
    """For `unlinked`, the account to link."""

    @property
    def accepted(self) -> bool:
        return self.code in ("decided", "counted", "changes-requested", "entitled")

    @property
    def next_step(self) -> NextStep:
        """What a platform should do for the person now."""
        return _NEXT_STEPS.get(self.code, "refused")


def decide(check: "VoteCheck") -> VoteResult:
    """Check one attempt to vote, and count it if it passes. The bot has already verified who the actor is."""
    checked = check.check_all()
    if isinstance(checked, Vote):
        code = count_vote(check.tx, check.rules, check.request, checked)
        return check.result(code) if code != "decided" or check.attempt.wants_decided_card else VoteResult(code)
    return checked


def count_vote(tx: Tx, rules: Rules, request: Request, vote: Vote) -> Literal["decided", "counted"]:
    """Store a vote. One no rejects the request, and the last yes that the last stage needs approves it."""
    policy = rules.policies[request.policy]
    ballot = request.ballot
    completes_stage = votes_needed(policy, ballot, ballot.stage) <= 1

    if not vote.approved:
        lifecycle.close(tx, rules, request, "rejected", vote)
        return "decided"
    if completes_stage and policy.is_last_stage(ballot.stage):
        lifecycle.close(tx, rules, request, "approved", vote)
        return "decided"

    if completes_stage:
        ballot.begin_next_stage(tx.now)
        queue.enqueue(tx, lifecycle.TIMER_JOB, request.id)  # which asks the new stage's approvers
    requests.save_if_unchanged(tx, request, "pending", vote)
    tx.audit("request.voted", request.run_id, **vote_audit_details(rules, request, vote))
    deliveries.redraw(tx, request.id)
    return "counted"


@dataclass
class VoteCheck:
    """The checks on one attempt to vote, inside the transaction that holds the run's lock."""

    tx: Tx
    rules: Rules
    keys: Sequence[SigningKey]
    lookups: Lookups
    request: Request
    attempt: VoteAttempt
    delivery: Delivery | None = None
    """The one that was tapped, once its token has been checked."""

    def check_all(self) -> Vote | VoteResult:
        """The vote to count or, if there is none, what to tell the actor."""
        actor = self.attempt.actor
        person = self.rules.identify(actor.principal)

        if actor.asserted and (refusal := self._check_assertion(actor.asserted)):
            return VoteResult(refusal)
        freshness = self.check_token()
        if freshness == "forged":
            return VoteResult("bad-token")
        if self._was_counted_before(person):
            return self.result("counted" if self.request.state == "pending" else "decided", repeated=True)

        entitlement = self.check_may_vote(person, approving=self._is_approving())
        if not isinstance(entitlement, Entitlement):
            return self.refusal(entitlement)
        if freshness == "stale":
            return self.result("stale")
        if self._only_opens_form():
            return self.result("entitled")
        return self._check_answer(person, entitlement)

    def check_may_vote(self, person: Person, *, approving: bool = True) -> Entitlement | VoteCode:
        """The right by which this person may vote now, or why they may not."""
        actor = self.attempt.actor
        request = self.request
        if self.delivery and not _is_meant_for(self.delivery, actor, person):
            return "wrong-card"
        if request.state != "pending" or self.tx.now >= request.expires_at:
            return "closed"
        if suspensions.bars(self.tx, self.rules, actor):
            return "suspended"
        if refusal := self._check_external_resume():
            return refusal
        if lifecycle.outdated(self.tx, self.rules, request):
            return "changed"
        if approving and request.ballot.changes_requested:
            return "being-revised"
        try:
            approvers = self._approvers()
            entitlement = approvers.may_approve(person) if approving else approvers.may_reject(person)
            if not isinstance(entitlement, Entitlement):
                return entitlement
            if not accounts_are_active(self.rules, actor, self.lookups):
                return "ineligible"
        except Unavailable:
            return "directory-down"
        if self.rules.policies[request.policy].needs_new_sign_in(actor, self.tx.now):
            return "sign-in-again"
        return entitlement

    def result(self, code: VoteCode, **details: Any) -> VoteResult:
        """A result with the card as it now stands."""
        if code == "unlinked":
            person = self.rules.identify(self.attempt.actor.principal)
            details["account"] = self._approvers().unlinked_account(person)
        # A vote that has just decided has led to no call yet, and its acknowledgement must not wait for a query.
        calls = real_values.load(self.tx, self.request) if code == "closed" or details.get("repeated") else {}
        card = deliveries.draw(self.rules, self.keys, self.request, self.delivery, self.tx.now, calls)
        card = paused_cards.mark(self.tx, self.request, card)
        if code == "entitled" and card.edit != "none":  # now it is known who would edit
            editor = self.rules.identify(self.attempt.actor.principal)
            card = card.model_copy(update={"edit": editing.offer(self.rules, self.request, editor, self.lookups)})
        return VoteResult(code, self._within_their_limit(code, card), **details)

    def refusal(self, code: VoteCode) -> VoteResult:
        """The result for someone who may not vote. An outdated request is superseded here."""
        if code == "wrong-card":
            return VoteResult(code)  # without the card, which is someone else's
        if code == "changed":  # its votes would be void before they were acted on, so ask again at once
            changes = lifecycle.outdated(self.tx, self.rules, self.request)
            lifecycle.supersede(self.tx, self.rules, self.request, changes)
        return self.result(code)

    def check_token(self) -> TokenStatus:
        """Only someone in chat needs one."""
        if not self.attempt.actor.in_chat:
            return "fresh"
        token = self.attempt.token
        if token is None:
            return "forged"
        self.delivery = deliveries.load(self.tx, token.delivery_id)
        if self.delivery is None or self.delivery.request_id != self.request.id:
            return "forged"
        return tokens.verify(self.keys, token, self.request, self.tx.now, self.rules.token_ttl)

    def _within_their_limit(self, code: VoteCode, card: Card) -> Card:
        """A shared card keeps its buttons for the others. A form that is opened from it is this person's alone."""
        if code not in ("over-limit", "entitled") or not self.rules.policies[self.request.policy].approval_limits:
            return card
        person = self.rules.identify(self.attempt.actor.principal)
        if self._approvers().may_approve(person) != "over-limit":
            return card
        if self.delivery is None or self.delivery.personal:
            return card_amounts.without_approve(card)
        return card.model_copy(update={"is_over_limit": True}) if code == "entitled" else card

    def _check_assertion(self, assertion: Assertion) -> VoteCode | None:
        """Why an outside system's word cannot be taken as a person's vote, if it cannot."""
        signed = self.attempt.signed
        if signed is None:
            return "bad-token"
        # Spent whatever follows, or an answer that is refused now could be played again later.
        if not _spend_nonce(self.tx, assertion.system, signed.nonce):
            return "replayed"
        policy = self.rules.policies.get(self.request.policy)
        if policy is None or assertion.system not in policy.systems:
            return "untrusted-system"
        if signed.fingerprint != self.request.fingerprint:
            return "wrong-fingerprint"
        if self.rules.person_behind(assertion.system, assertion.account) is None:
            return "unknown-actor"
        if not self.request.question.is_approval:
            return "not-an-approval"
        return None

    def _was_counted_before(self, person: Person) -> bool:
        """Whether this is the same tap, or the same answer from an outside system, sent once more."""
        votes = self.request.ballot.votes
        if assertion := self.attempt.actor.asserted:
            approved = self._given().get("approved")
            return any(vote.actor.asserted == assertion and vote.approved is approved for vote in votes)
        token = self.attempt.token
        return token is not None and any(vote.who == person.key and vote.nonce == token.nonce for vote in votes)

    def _check_external_resume(self) -> VoteCode | None:
        actor = self.attempt.actor
        policy = self.request.policy
        if actor.in_chat or actor.asserted:
            self.rules = external_resume.in_force(self.tx, self.rules)  # so that the card in answer has no buttons
            return None if self.rules.chat_decides(policy) else "switched-off"
        return "chat-sign-in" if external_resume.distrusts(self.tx, self.rules, actor, policy) else None

    def _check_answer(self, person: Person, entitlement: Entitlement) -> Vote | VoteResult:
        question = self.request.question
        given = self._given()
        if secrets := redaction.problems(self.rules, given):
            return self.result("invalid-answer", problems=secrets)
        has_missed = self._has_missed_first_vote()
        answer, problems, is_disputed = _read_answer(self.request, given, has_missed=has_missed)
        if problems:
            return self.result("invalid-answer", problems=problems, missed_first_vote=has_missed and is_disputed)
        vote = Vote(
            actor=self.attempt.actor,
            who=person.key,
            name=person.name,
            seat=entitlement.holder.key,
            basis=entitlement.basis,
            stage=self.request.ballot.stage,
            approved=not question.is_approval or answer["approved"] is True,
            answer=answer,
            note=_note_in(question, answer, self.request.ballot.votes),
            nonce=self.attempt.token.nonce if self.attempt.token else None,
            at=self.tx.now,
        )
        if vote.approved and (refusal := self._check_later_stages(vote)):
            return self.result(refusal)
        return vote

    def _has_missed_first_vote(self) -> bool:
        token = self.attempt.token
        return first_vote.mark(self.request) not in ("", token.mark if token else self.attempt.mark)

    def _check_later_stages(self, vote: Vote) -> VoteCode | None:
        """Each person votes once. If Ann is the only finance approver, she cannot approve an earlier stage too."""
        ballot = self.request.ballot
        before = self._approvers()
        if before.policy.is_last_stage(ballot.stage):
            return None
        after = replace(before, ballot=ballot.model_copy(update={"votes": [*ballot.votes, vote]}))
        try:
            return "needed-later" if not after.can_be_met() and before.can_be_met() else None
        except Unavailable:
            return "directory-down"

    def _given(self) -> dict[str, Any]:
        """The values that were sent. An Approve or Reject button overrules the form."""
        token = self.attempt.token
        given = dict(self.attempt.answer or {})
        if token and token.choice != "respond":
            given["approved"] = token.choice == "approve"
        return given

    def _only_opens_form(self) -> bool:
        token = self.attempt.token
        return token is not None and token.choice == "respond" and self.attempt.answer is None

    def _is_approving(self) -> bool:
        """False for a no, and for opening a form in which they could say no."""
        if not self.request.question.is_approval:
            return True
        return not self._only_opens_form() and self._given().get("approved") is not False

    def _approvers(self) -> Approvers:
        return lifecycle.approvers_of(self.tx, self.rules, self.request, self.lookups)


def _is_meant_for(delivery: Delivery, actor: Actor, person: Person) -> bool:
    if platform_of(delivery.address) != actor.via:
        return False
    return not delivery.personal or delivery.address.casefold() in person.spellings


def _read_answer(
    request: Request, given: dict[str, Any], *, has_missed: bool
) -> tuple[dict[str, Any], Mapping[str, str], bool]:
    """The answer with its defaults filled in, each field's problem, and whether those are with the first vote."""
    question = request.question
    form = question.form
    if question.is_approval and not isinstance(given.get("approved"), bool):
        return given, {"approved": message("must be true or false")}, False

    is_a_no = question.is_approval and not given["approved"]
    if is_a_no:  # which needs no form filled in
        form = {key: value for key, value in form.items() if key != "required"}
    if is_a_no or not request.ballot.votes:
        answer = schemas.defaults(form) | given
        return answer, schemas.problems(form, answer), False

    answer = schemas.defaults(form) | ({} if has_missed else first_vote.values(request)) | given
    disputes = first_vote.disputes(request, answer)
    return answer, disputes or schemas.problems(form, answer), bool(disputes)


def _note_in(question: Question, answer: dict[str, Any], votes: Sequence[Vote]) -> str:
    """The first text that this voter filled in, a field named like a note before any other."""
    agreed = question.terms(votes[0].answer) if votes else {}
    # A date or an address is text too, but says nothing without its label.
    free = [name for name, field in question.fields.items() if not (isinstance(field, dict) and "format" in field)]
    values = (answer.get(name) for name in (*NOTE_FIELDS, *free) if answer.get(name) != agreed.get(name))
    return next((value for value in values if isinstance(value, str) and value), "")


# Outside systems, whose signed word stands for a person's vote

SIGNATURE_MAX_AGE = 300.0
"""In seconds."""
_NONCES_KEPT = 3600.0
"""Far longer than a signature lives, as replicas' clocks may differ."""

_SPEND = text("INSERT INTO nonces (system, nonce, used_at) VALUES (:system, :nonce, :now) ON CONFLICT DO NOTHING")
_SWEEP = delete(nonces).where(nonces.c.used_at < bindparam("before"))


def asserted_actor(rules: Rules, assertion: Assertion, algorithm: str) -> Actor:
    """The actor of an answer whose signature has been verified."""
    person = rules.person_behind(assertion.system, assertion.account) or f"outside:{assertion.system}"
    return Actor.from_system(person, f"asserted by {assertion.system} ({algorithm})", assertion)


def systems_that_may_answer(tx: Tx, rules: Rules, request: Request) -> tuple[str, ...]:
    """The outside systems whose answer to this request could count now."""
    policy = rules.policies.get(request.policy)
    if not (policy and policy.systems and request.state == "pending" and request.question.is_approval):
        return ()
    if request.ballot.changes_requested:
        return ()
    return policy.systems if external_resume.in_force(tx, rules).chat_decides(request.policy) else ()


def _spend_nonce(tx: Tx, system: str, nonce: str) -> bool:
    """False if it has been spent before."""
    tx.execute(_SWEEP, before=tx.now - _NONCES_KEPT)
    return tx.changes(_SPEND, system=system, nonce=nonce, now=tx.now) == 1
