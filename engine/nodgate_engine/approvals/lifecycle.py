"""A request's life apart from votes: it opens, reminds, escalates, closes and lapses."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, select, update

from nodgate_engine.approvals import delegations, deliveries, external_resume, requests
from nodgate_engine.approvals.approvers import Approvers, Candidate, account_to_link, accounts_are_active
from nodgate_engine.approvals.modes import automatic_vote, mode_of
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.approvals.requests import Request, Vote, audit_details, vote_audit_details
from nodgate_engine.cards import Change, Purpose, RequestState
from nodgate_engine.directory import Lookups
from nodgate_engine.jobs import queue
from nodgate_engine.people import is_group, platform_of
from nodgate_engine.store import Tx, switches, tables
from nodgate_engine.values import dump_json, parse_json

TIMER_JOB = "request"
# Most writes are over by then, so that the card goes to its outcome in one redraw rather than two.
_APPROVED_REDRAW_DELAY = 0.45


def approvers_of(tx: Tx, rules: Rules, request: Request, lookups: Lookups | None) -> Approvers:
    policy = rules.policies[request.policy]
    in_time = request.ballot.escalated or _escalation_time(policy, request) < request.expires_at
    return Approvers(rules, policy, request.ballot, lookups, lambda: delegations.active(tx, request.policy), in_time)


def policy_changed(rules: Rules, request: Request) -> bool:
    return request.policy not in rules.policies or rules.policies[request.policy].hash != request.intent.policy_hash


def outdated(tx: Tx, rules: Rules, request: Request) -> list[Change]:
    """Why no further vote on an open request could lead to anything."""
    if request.altered:
        return [Change(kind="altered")]
    if policy_changed(rules, request):
        return [Change(kind="policy", name=request.policy)]
    void = (vote for vote in request.ballot.votes if external_resume.voids(tx, rules, vote, request.policy))
    return [Change(kind="voter", name=vote.name) for vote in void]


def open_request(tx: Tx, rules: Rules, request: Request, context: Mapping[str, Any]) -> None:
    """Store a new request and put it to people. It may come back already decided, or cancelled."""
    policy = rules.policies[request.policy]
    automatic = automatic_vote(tx, policy, request, context)
    # Groups need the directory, which the timer job can wait for and this transaction cannot.
    request.ballot.asked = not policy.uses_groups
    requests.add(tx, request)
    tx.audit(
        "request.opened",
        request.run_id,
        **audit_details(request),
        requesters=request.ballot.requesters,
        changes=[(change.kind, change.name) for change in request.question.changes],
    )
    if automatic:
        close(tx, rules, request, "approved", automatic)
        deliveries.add(tx, request, "result", _places(policy))
    elif not request.ballot.asked or _ask(tx, rules, request, None):
        queue.enqueue(tx, TIMER_JOB, request.id, at=next_timer(policy, request))


def run_timer(tx: Tx, rules: Rules, request: Request, lookups: Lookups) -> None:
    """Do whatever has fallen due. Expiry comes first, as it must not wait for a directory.

    Raises Unavailable only before it has written anything.
    """
    if tx.now >= request.expires_at:
        return close(tx, rules, request, "expired")
    if changes := outdated(tx, rules, request):
        return supersede(tx, rules, request, changes)
    policy, ballot = rules.policies[request.policy], request.ballot
    voters = approvers_of(tx, rules, request, lookups)
    if not ballot.asked:
        ballot.asked = True
        if not _ask(tx, rules, request, lookups):
            return None
    elif tx.now >= _escalation_time(policy, request):
        ballot.escalated = True
        _deliver(tx, request, "escalation", [], _accounts(voters.to_be_told(policy.escalation), rules.platforms))
        tx.audit("request.escalated", request.run_id, request=request.id, to=policy.escalation)
    elif tx.now >= _reminder_time(policy, request):
        ballot.reminded_at = tx.now
        _deliver(tx, request, "reminder", *audience(voters))
        tx.audit("request.reminded", request.run_id, request=request.id)
    return requests.save_if_unchanged(tx, request, "pending")


def review_open_requests(tx: Tx, rules: Rules) -> None:
    """At start-up: have requests whose policy has changed attended to now, rather than when they expire."""
    now = {name: f"{policy.hash} {policy.remind} {policy.escalate}" for name, policy in rules.policies.items()}
    before = parse_json(switches.get(tx, "policies") or "{}")
    if before == now:
        return
    changed = [name for name in before if before[name] != now.get(name)]
    run_timers_now(tx, tables.requests.c.policy.in_(changed))
    switches.put(tx, "policies", dump_json(now))


def changed_since_review(tx: Tx, name: str, policy: Policy) -> bool:
    """Whether the last gateway to run had another policy of this name."""
    reviewed: dict[str, str] = parse_json(switches.get(tx, "policies") or "{}")
    return not reviewed.get(name, policy.hash).startswith(policy.hash)


def run_timers_now(tx: Tx, *which: ColumnElement[bool]) -> None:
    """Bring forward the timers of the open requests that match."""
    table, work = tables.requests, tables.work
    affected = select(table.c.id).where(table.c.state == "pending", *which)
    timers = (work.c.kind == TIMER_JOB) & work.c.subject.in_(affected) & work.c.owner.is_(None)
    tx.execute(update(work).where(timers), due_at=tx.now)
    tx.work_due(tx.now)


def next_timer(policy: Policy, request: Request) -> float:
    if not request.ballot.asked:
        return request.ballot.stage_began_at
    return min(request.expires_at, _escalation_time(policy, request), _reminder_time(policy, request))


def close(tx: Tx, rules: Rules, request: Request, state: RequestState, vote: Vote | None = None) -> None:
    was_open = request.state == "pending"
    requests.save_if_unchanged(tx, request, state, vote)
    details = vote_audit_details(rules, request, vote) if vote else {"request": request.id}
    tx.audit(f"request.{state}", request.run_id, **details, problem=request.ballot.problem or None)
    queue.drop(tx, TIMER_JOB, request.id)
    deliveries.redraw(tx, request.id, after=_APPROVED_REDRAW_DELAY if state == "approved" else 0.0)
    if was_open and state != "superseded":
        requesters = [Candidate(rules.people[name], "") for name in request.ballot.requesters if name in rules.people]
        first_accounts = [account for each in requesters for account in _accounts([each], rules.platforms)[:1]]
        deliveries.add(tx, request, "result", [], first_accounts)


def supersede(tx: Tx, rules: Rules, request: Request, changes: Sequence[Change]) -> None:
    if request.altered:
        tx.audit("request.altered", request.run_id, request=request.id)
    request.ballot.changes = list(changes)
    close(tx, rules, request, "superseded")


def audience(voters: Approvers) -> tuple[list[str], list[str]]:
    """The shared places and the personal accounts to which the present stage is put."""
    notify = voters.policy.notify
    platforms = [name for name in voters.rules.platforms if notify is None or f"{name}:approvers" in notify]
    people = voters.to_be_told(voters.entries(voters.ballot.stage)) if platforms else []
    return _places(voters.policy), _accounts(people, platforms)


def _ask(tx: Tx, rules: Rules, request: Request, lookups: Lookups | None) -> bool:
    voters = approvers_of(tx, rules, request, lookups)
    if not voters.can_be_met():
        request.ballot.problem = (
            f"policy `{request.policy}` cannot be met: too few people may approve, and a requester does not count;"
            " add approvers or lower the quorum"
        )
        close(tx, rules, request, "cancelled")
        return False
    places, accounts = audience(voters)
    # A card in a shared place serves every stage.
    _deliver(
        tx,
        request,
        "ask",
        [*places, *request.ballot.also_notify] if request.ballot.stage == 0 else [],
        accounts,
    )
    return True


def _deliver(tx: Tx, request: Request, purpose: Purpose, places: list[str], accounts: list[str]) -> None:
    groups = list(filter(is_group, accounts))
    deliveries.add(tx, request, purpose, places + groups, [each for each in accounts if each not in groups])


def _places(policy: Policy) -> list[str]:
    return [address for address in policy.notify or () if not address.endswith(":approvers")]


def _accounts(people: Sequence[Candidate], platforms: Sequence[str]) -> list[str]:
    return [account for each in people for account in each.person.accounts if platform_of(account) in platforms]


def _escalation_time(policy: Policy, request: Request) -> float:
    pending = policy.escalate is not None and not request.ballot.escalated
    return request.ballot.stage_began_at + policy.escalate.after if policy.escalate and pending else float("inf")


def _reminder_time(policy: Policy, request: Request) -> float:
    last = request.ballot.reminded_at or request.ballot.stage_began_at
    return last + policy.remind.every if policy.remind else float("inf")


def lapses(tx: Tx, rules: Rules, request: Request, lookups: Lookups) -> list[Change]:
    """What has weakened the approval itself since it was given."""
    if request.altered:
        return [Change(kind="altered")]
    if request.state != "approved" or policy_changed(rules, request):
        return [Change(kind="policy", name=request.policy)]
    valid_for = rules.policies[request.policy].valid_for
    if valid_for is not None and tx.now > (request.closed_at or 0) + valid_for:
        return [Change(kind="age")]
    votes = request.ballot.votes
    fallen = [vote for vote in votes if not _stands(tx, rules, request, vote, lookups)]
    people = [rules.identify(vote.actor.principal) for vote in votes]
    twice = [
        vote
        for index, (vote, person) in enumerate(zip(votes, people, strict=True))
        if any(person.key == earlier.key or account_to_link(person, earlier) for earlier in people[:index])
    ]
    return [Change(kind="voter", name=vote.name) for vote in fallen or twice]


def _stands(tx: Tx, rules: Rules, request: Request, vote: Vote, lookups: Lookups) -> bool:
    actor, policy = vote.actor, rules.policies[request.policy]
    if actor.via == "policy":
        # Its basis is the condition that it met, if there was one.
        return mode_of(tx, request.policy, policy) != "manual" and policy.auto_when in (None, vote.basis)
    if not accounts_are_active(rules, actor, lookups) or external_resume.voids(tx, rules, vote, request.policy):
        return False
    if actor.via == "api" and rules.person_deciding_with(actor.credential) != actor.principal:
        return False
    if (said := actor.asserted) and rules.person_behind(said.system, said.account) != actor.principal:
        return False
    voters = approvers_of(tx, rules, request, lookups)
    person = rules.identify(actor.principal)
    entries = policy.all_stages[vote.stage].approvers + ((vote.basis,) if vote.basis in policy.escalation else ())
    if voters.is_requester(person) or voters.is_requester(rules.identify(vote.seat)):
        return False
    if vote.seat == vote.who:
        return voters.basis(person, entries) is not None
    return voters.delegated_vote(person, rules.identify(vote.seat), entries) is not None
