"""A request's life apart from votes: it opens, reminds, escalates, closes and lapses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select, update

from nodgate_engine.approvals import (
    budgets,
    change_log,
    delegations,
    deliveries,
    external_resume,
    ownership,
    requests,
    suspensions,
)
from nodgate_engine.approvals.amount_settings import ZERO
from nodgate_engine.approvals.approvers import Approvers, account_to_link, accounts_are_active, amount_to_approve
from nodgate_engine.approvals.audit_details import amount_details, audit_details, vote_audit_details
from nodgate_engine.approvals.modes import automatic_vote, mode_of
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.cards import Change, Purpose, RequestState
from nodgate_engine.directory import Lookups
from nodgate_engine.jobs import queue
from nodgate_engine.messages import Message, message
from nodgate_engine.people import Owner, Person, is_group, platform_of
from nodgate_engine.store import Tx, switches, tables
from nodgate_engine.values import dump_json, fingerprint, parse_json

TIMER_JOB = "request"
_APPROVED_REDRAW_DELAY = 0.45
"""Most writes are over by then, so that the card goes to its outcome in one redraw rather than two."""
_REVIEWED_POLICIES = "policies"
"""The switch that holds the policies as the last gateway to run had them."""


class Audience(NamedTuple):
    """Where a request's cards go."""

    places: list[str]
    accounts: list[str]


# Opening and closing


def open_request(tx: Tx, rules: Rules, request: Request, context: Mapping[str, Any]) -> None:
    """Store a new request and put it to people. It may come back already approved, or cancelled.

    Raises StepError, with nothing stored, if it is past its caller's budget.
    """
    policy = rules.policies[request.policy]
    budgets.lock_early(tx, rules, request)
    automatic = None if request.ballot.changes_requested else automatic_vote(tx, policy, request, context)
    shares = budgets.reserve(tx, policy, request, automatic=bool(automatic)) if request.ballot.has_share else []
    if request.ballot.past_auto_budget:
        automatic = None
    # Groups need the directory, which the timer job can wait for and this transaction cannot.
    asks_now = not policy.uses_groups
    request.ballot.asked = asks_now
    requests.add(tx, request)
    budgets.store(tx, request, shares)
    tx.audit(
        "request.opened",
        request.run_id,
        **audit_details(request),
        requesters=request.ballot.requesters,
        changes=[(change.kind, change.name) for change in request.question.changes],
    )
    if automatic:
        close(tx, rules, request, "approved", automatic)
        deliveries.send(tx, rules, request, "result", policy.places)
    elif asks_now:
        _ask(tx, rules, request, None)
        if request.ballot.limited_delegates:
            requests.save_if_unchanged(tx, request, "pending")
    if request.state == "pending":
        queue.enqueue(tx, TIMER_JOB, request.id, at=next_timer(policy, request))


def close(tx: Tx, rules: Rules, request: Request, state: RequestState, vote: Vote | None = None) -> None:
    """Move a request to a final state, with the vote that decided it if one did, and tell its requesters."""
    was_open = request.state == "pending"
    budgets.lock_early(tx, rules, request)
    requests.save_if_unchanged(tx, request, state, vote)
    budgets.settle(tx, request)
    details = vote_audit_details(rules, request, vote) if vote else {"request": request.id, **amount_details(request)}
    tx.audit(f"request.{state}", request.run_id, **details, problem=request.ballot.problem or None)
    queue.drop(tx, TIMER_JOB, request.id)
    deliveries.redraw(tx, request.id, after=_APPROVED_REDRAW_DELAY if state == "approved" else 0.0)
    if was_open and state != "superseded":
        tell_requesters(tx, rules, request)


def tell_requesters(tx: Tx, rules: Rules, request: Request) -> None:
    """Send the card to its listed requesters, and to whoever started it by hand, on their first platform."""
    owner = Owner.parse(request.question.requester)
    people = map(rules.identify, request.ballot.requesters)
    requesters = [each for each in people if each.key in rules.people or owner == Owner("console", each.key)]
    first_accounts = [account for person in requesters for account in _accounts(person, rules.platforms)[:1]]
    deliveries.send(tx, rules, request, "result", [], first_accounts)


def supersede(tx: Tx, rules: Rules, request: Request, changes: Sequence[Change], *, edited: bool = False) -> None:
    """Close a request so that its gate asks again, for other inputs if `edited`. The new card says what changed."""
    if request.altered:
        tx.audit("request.altered", request.run_id, request=request.id)
        # Its own note may be forged or gone, and callers act on notes.
        request.ballot.changes_requested = change_log.unanswered(tx, rules, request.run_id)
    request.ballot.edited = edited
    request.ballot.changes = list(changes)
    close(tx, rules, request, "superseded")


# Asking


def approvers_of(tx: Tx, rules: Rules, request: Request, lookups: Lookups | None) -> Approvers:
    policy = rules.policies[request.policy]
    return Approvers(
        rules,
        policy,
        request.ballot,
        lookups,
        find_delegations=lambda: delegations.active(tx, request.policy),
        may_escalate=request.ballot.escalated or _escalation_time(policy, request) < request.expires_at,
        is_suspended=lambda person: suspensions.current(tx).person(person),
        amount=amount_to_approve(request),
    )


def audience(approvers: Approvers) -> Audience:
    """The shared places and the personal accounts to which the present stage is put."""
    policy = approvers.policy
    platforms = [name for name in approvers.rules.platforms if policy.notifies_approvers_on(name)]
    recipients = approvers.recipients(approvers.present_entries()) if platforms else []
    return Audience(policy.places, [account for each in recipients for account in _accounts(each.person, platforms)])


def cannot_be_met(request: Request, approvers: Approvers) -> Message:
    """Why too few people may approve."""
    if replace(approvers, is_suspended=lambda person: False).can_be_met():
        return message("too few people are left to approve this, as an approver is suspended; ask an admin")
    if request.amount is not None and replace(approvers, amount=ZERO).can_be_met():
        return message(
            "too few people may approve {amount}, as it is above their limits under the policy `{policy}`;"
            " ask for less, or have an admin raise `approval_limits`",
            amount=request.amount_text,
            policy=request.policy,
        )
    return message(
        "policy `{policy}` cannot be met: too few people may approve, and a requester does not count;"
        " add approvers or lower the quorum",
        policy=request.policy,
    )


def _ask(tx: Tx, rules: Rules, request: Request, lookups: Lookups | None) -> None:
    """Send the present stage's cards, or cancel the request if too few people are left to approve it."""
    approvers = approvers_of(tx, rules, request, lookups)
    if _cancel_if_unmeetable(tx, request, approvers):
        return
    _note_limited_delegates(request, approvers)
    places, accounts = audience(approvers)
    # A card in a shared place serves every stage.
    places = [*places, *request.ballot.also_notify] if request.ballot.stage == 0 else []
    _send_cards(tx, rules, request, "ask", Audience(places, accounts))


def _cancel_if_unmeetable(tx: Tx, request: Request, approvers: Approvers) -> bool:
    if approvers.can_be_met():
        return False
    request.ballot.problem = cannot_be_met(request, approvers)
    close(tx, approvers.rules, request, "cancelled")
    return True


def _note_limited_delegates(request: Request, approvers: Approvers) -> None:
    """A card is drawn without a look at delegations, and theirs must offer no Approve."""
    if approvers.policy.approval_limits:
        request.ballot.limited_delegates = approvers.limited_delegates()


def _send_cards(tx: Tx, rules: Rules, request: Request, purpose: Purpose, to: Audience) -> None:
    """A group that cannot be listed gets one card, as a shared place does."""
    groups = [account for account in to.accounts if is_group(account)]
    personal = [account for account in to.accounts if not is_group(account)]
    deliveries.send(tx, rules, request, purpose, to.places + groups, personal)


def _accounts(person: Person, platforms: Sequence[str]) -> list[str]:
    return [account for account in person.accounts if platform_of(account) in platforms]


# The timer of an open request


def run_timer(tx: Tx, rules: Rules, request: Request, lookups: Lookups) -> None:
    """Do whatever has fallen due. Expiry comes first, as it must not wait for a directory.

    Raises Unavailable only before it has written anything.
    """
    if tx.now >= request.expires_at:
        close(tx, rules, request, "expired")
        return
    if changes := outdated(tx, rules, request):
        supersede(tx, rules, request, changes)
        return

    has_limits = bool(rules.policies[request.policy].approval_limits)  # which follow people's roles
    may_be_short = request.ballot.asked and (has_limits or suspensions.current(tx).has_people)
    if may_be_short and _cancel_if_unmeetable(tx, request, approvers_of(tx, rules, request, lookups)):
        return

    policy = rules.policies[request.policy]
    if not request.ballot.asked:
        request.ballot.asked = True
        _ask(tx, rules, request, lookups)
    elif tx.now >= _escalation_time(policy, request):
        _escalate(tx, request, approvers_of(tx, rules, request, lookups))
    elif tx.now >= _reminder_time(policy, request):
        _remind(tx, request, approvers_of(tx, rules, request, lookups))
    if request.state == "pending":
        requests.save_if_unchanged(tx, request, "pending")


def next_timer(policy: Policy, request: Request) -> float:
    if not request.ballot.asked:
        return request.ballot.stage_began_at
    return min(request.expires_at, _escalation_time(policy, request), _reminder_time(policy, request))


def run_timers_now(tx: Tx, *which: ColumnElement[bool]) -> None:
    """Bring forward the timers of the open requests that match."""
    work = tables.work
    affected = select(tables.requests.c.id).where(tables.requests.c.state == "pending", *which)
    timers = (work.c.kind == TIMER_JOB) & work.c.subject.in_(affected) & work.c.owner.is_(None)
    tx.execute(update(work).where(timers), due_at=tx.now)
    tx.work_due(tx.now)


def review_open_requests(tx: Tx, rules: Rules) -> None:
    """For each new configuration: look at the requests whose policy has changed now, rather than when they expire."""
    now = {
        name: f"{policy.hash} {policy.remind} {policy.escalate}{_limits_by_person(rules, policy)}"
        for name, policy in rules.policies.items()
    }
    before = _reviewed_policies(tx)
    if before == now:
        return
    changed = [name for name in before if before[name] != now.get(name)]
    run_timers_now(tx, tables.requests.c.policy.in_(changed))
    switches.put(tx, _REVIEWED_POLICIES, dump_json(now))


def changed_since_review(tx: Tx, name: str, policy: Policy) -> bool:
    """Whether the last gateway to run had another policy of this name."""
    return not _reviewed_policies(tx).get(name, policy.hash).startswith(policy.hash)


def _limits_by_person(rules: Rules, policy: Policy) -> str:
    """A digest that changes when someone gains or loses a role with a limit. Empty for a policy without limits."""
    if not policy.approval_limits:
        return ""
    approvers = Approvers.before_any_request(rules, policy, None)
    return " " + fingerprint({key: str(approvers.limit_of(person)) for key, person in rules.people.items()})


def _reviewed_policies(tx: Tx) -> dict[str, str]:
    reviewed: dict[str, str] = parse_json(switches.get(tx, _REVIEWED_POLICIES) or "{}")
    return reviewed


def _escalate(tx: Tx, request: Request, approvers: Approvers) -> None:
    request.ballot.escalated = True
    _note_limited_delegates(request, approvers)
    recipients = approvers.recipients(approvers.policy.escalation)
    accounts = [account for each in recipients for account in _accounts(each.person, approvers.rules.platforms)]
    _send_cards(tx, approvers.rules, request, "escalation", Audience([], accounts))
    tx.audit("request.escalated", request.run_id, request=request.id, to=approvers.policy.escalation)


def _remind(tx: Tx, request: Request, approvers: Approvers) -> None:
    request.ballot.reminded_at = tx.now
    _note_limited_delegates(request, approvers)
    _send_cards(tx, approvers.rules, request, "reminder", audience(approvers))
    tx.audit("request.reminded", request.run_id, request=request.id)


def _escalation_time(policy: Policy, request: Request) -> float:
    if policy.escalate is None or request.ballot.escalated or request.ballot.changes_requested:
        return math.inf
    return request.ballot.stage_began_at + policy.escalate.after


def _reminder_time(policy: Policy, request: Request) -> float:
    if policy.remind is None or request.ballot.changes_requested:
        return math.inf
    return (request.ballot.reminded_at or request.ballot.stage_began_at) + policy.remind.every


# Whether a request, or its approval, still holds


def policy_changed(rules: Rules, request: Request) -> bool:
    policy = rules.policies.get(request.policy)
    return policy is None or policy.hash != request.intent.policy_hash


def _policy_no_longer_holds(tx: Tx, rules: Rules, request: Request) -> bool:
    return policy_changed(rules, request) or ownership.has_foreign_policy(tx, rules, request)


def outdated(tx: Tx, rules: Rules, request: Request) -> list[Change]:
    """Why no further vote on an open request could lead to anything. Empty if one could."""
    if request.altered:
        return [Change(kind="altered")]
    if _policy_no_longer_holds(tx, rules, request):
        return [Change(kind="policy", name=request.policy)]
    void = (vote for vote in request.ballot.votes if _is_void(tx, rules, vote, request.policy))
    return [Change(kind="voter", name=vote.name) for vote in void]


def lapses(tx: Tx, rules: Rules, request: Request, lookups: Lookups) -> list[Change]:
    """Why an approval can no longer be acted on. Empty if it can."""
    if request.altered:
        return [Change(kind="altered")]
    if request.state != "approved" or _policy_no_longer_holds(tx, rules, request):
        return [Change(kind="policy", name=request.policy)]
    valid_for = rules.policies[request.policy].valid_for
    if valid_for is not None and tx.now > (request.closed_at or 0) + valid_for:
        return [Change(kind="age")]
    votes = request.ballot.votes
    void = [vote for vote in votes if not _still_counts(tx, rules, request, vote, lookups)]
    return [Change(kind="voter", name=vote.name) for vote in void or _second_votes(rules, votes)]


def _is_void(tx: Tx, rules: Rules, vote: Vote, policy: str) -> bool:
    return external_resume.voids(tx, rules, vote, policy) or suspensions.current(tx).voids(rules, vote)


def _still_counts(tx: Tx, rules: Rules, request: Request, vote: Vote, lookups: Lookups) -> bool:
    """Whether whoever cast this vote could cast it today."""
    actor = vote.actor
    policy = rules.policies[request.policy]
    if actor.kind == "policy":
        # An automatic vote's basis is the condition that it met, if there was one.
        return mode_of(tx, request.policy, policy) != "manual" and policy.auto_when in (None, vote.basis)
    if not accounts_are_active(rules, actor, lookups) or _is_void(tx, rules, vote, request.policy):
        return False
    if actor.kind == "api" and rules.person_deciding_with(actor.credential) != actor.principal:
        return False
    if actor.kind == "api" and rules.key_rights[actor.credential].has_expired(tx.now):
        return False
    if actor.asserted and rules.person_behind(actor.asserted.system, actor.asserted.account) != actor.principal:
        return False

    approvers = approvers_of(tx, rules, request, lookups)
    person = rules.identify(actor.principal)
    holder = rules.identify(vote.seat)
    if approvers.is_barred_as_requester(person) or approvers.is_barred_as_requester(holder):
        return False
    if approvers.is_over_limit(person) or approvers.is_over_limit(holder):  # by a role that they have gained since
        return False
    entries = policy.all_stages[vote.stage].approvers
    if vote.basis in policy.escalation:
        entries += (vote.basis,)
    if vote.seat == vote.who:
        return approvers.basis(person, entries) is not None
    return approvers.delegated_vote(person, holder, entries) is not None


def _second_votes(rules: Rules, votes: Sequence[Vote]) -> list[Vote]:
    """Those whose voter, as accounts are linked today, is or may be an earlier voter."""
    people = [rules.identify(vote.actor.principal) for vote in votes]
    return [
        vote
        for index, (vote, person) in enumerate(zip(votes, people, strict=True))
        if any(person.key == earlier.key or account_to_link(person, earlier) for earlier in people[:index])
    ]
