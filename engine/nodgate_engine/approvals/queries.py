"""Questions about requests: one request's page, and how people have decided."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from sqlalchemy import Select, bindparam, case, func, select

from nodgate_engine.approvals import (
    budgets,
    delegations,
    deliveries,
    editing,
    ownership,
    paused_cards,
    real_values,
    requests,
)
from nodgate_engine.approvals.approvers import Approvers, Entitlement
from nodgate_engine.approvals.decide import VoteAttempt, VoteCheck, VoteCode
from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.policy import Mode, Policy, Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Card
from nodgate_engine.directory import Lookups
from nodgate_engine.people import Actor, Person
from nodgate_engine.store import Tx, tables

_REQUEST = tables.requests.c
_VOTE = tables.votes.c

# One request's page


class RequestView(NamedTuple):
    request: Request
    card: Card
    denial: VoteCode | None
    """Why they cannot approve it now."""
    may_reject: bool
    account_to_link: str
    delegated_by: str | None
    earlier: Request | None
    """The version that this one replaced."""
    later: Request | None
    """The version that replaced this one."""
    team: str


def view_of(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request: Request) -> RequestView:
    """A request as this actor sees it, once it is known that they may."""
    person = rules.identify(actor.principal)
    check = VoteCheck(tx, rules, (), lookups, request, VoteAttempt(actor))
    to_approve = check.check_may_vote(person)
    denial = None
    delegated_by = None
    if isinstance(to_approve, Entitlement):
        may_reject = True
        if to_approve.holder.key != person.key:
            delegated_by = rules.name_of(to_approve.holder.key)
    else:
        denial = to_approve
        may_reject = isinstance(check.check_may_vote(person, approving=False), Entitlement)

    # A gate in a loop asks many times. Only a request that lists changes replaces the one before it.
    versions = [each for each in requests.of_run(tx, request.run_id) if each.intent.step == request.intent.step]
    previous = next((each for each in reversed(versions) if each.version < request.version), None)
    following = next((each for each in versions if each.version > request.version), None)
    card = deliveries.draw(rules, (), request, None, tx.now, real_values.load(tx, request))
    card = paused_cards.mark(tx, request, card)
    if card.amount and request.state == "pending":  # other requests may have come and gone since it was asked
        amount = card.amount.model_copy(update={"budget": budgets.left_now(tx, rules, request)})
        card = card.model_copy(update={"amount": amount})
    edit = "none" if denial or not card.question.editable else editing.offer(rules, request, person, lookups)
    return RequestView(
        request,
        card.model_copy(update={"edit": edit}),
        denial=denial,
        may_reject=request.question.is_approval and may_reject,
        account_to_link=check.result("unlinked").account if denial == "unlinked" else "",
        delegated_by=delegated_by,
        earlier=previous if request.question.changes else None,
        later=following if following and following.question.changes else None,
        team=ownership.team_of(tx, request.run_id),
    )


def is_involved(tx: Tx, rules: Rules, lookups: Lookups, person: Person, request: Request) -> bool:
    """Whether they asked, voted, requested changes, are an approver in any stage, or hold an approver's vote."""
    ballot = request.ballot
    # An automatic vote bears its policy's name, which a person may have too.
    votes = (vote for vote in ballot.votes if vote.actor.kind != "policy")
    took_part = [*ballot.requesters, *(name for vote in votes for name in (vote.who, vote.seat))]
    if ballot.changes_requested:
        took_part += [ballot.changes_requested.who, ballot.changes_requested.seat]
    if any(rules.identify(name).key == person.key for name in took_part):
        return True
    policy = rules.policies.get(request.policy)
    if policy is None or ownership.has_foreign_policy(tx, rules, request):
        return False
    entries = policy.all_approvers if ballot.escalated else policy.stage_approvers
    delegated = delegations.active(tx, request.policy) if request.state == "pending" else []
    grantors = [rules.identify(each.grantor) for each in delegated if each.delegate == person.key]
    approvers = Approvers(rules, policy, ballot, lookups)
    return any(approvers.basis(each, entries) for each in (person, *grantors))


def policies_of(rules: Rules, lookups: Lookups, person: Person, *, with_escalation: bool = False) -> list[str]:
    """The policies in some stage of which the person is an approver."""

    def names_them(policy: Policy) -> bool:
        entries = policy.all_approvers if with_escalation else policy.stage_approvers
        return Approvers.before_any_request(rules, policy, lookups).basis(person, entries) is not None

    return [name for name, policy in rules.policies.items() if names_them(policy)]


# How people have decided

MOST_COUNTED = 50_000
_PAGE = 250
_OWN_VOTES = _VOTE.request_id == _REQUEST.id
_TO_COUNT = select(
    _REQUEST.id,
    _REQUEST.policy,
    _REQUEST.state,
    case((_REQUEST.state == "superseded", _REQUEST.ballot)).label("ballot"),
    _REQUEST.created_at,
    select(func.max(_VOTE.at)).where(_OWN_VOTES).scalar_subquery().label("last_vote_at"),
    select(_VOTE.actor).where(_OWN_VOTES, _VOTE.position == 0).scalar_subquery().label("first_voter"),
)


@dataclass
class Tally:
    """A count of requests, by what became of them."""

    policy: str = ""
    mode: Mode = "manual"
    asked: int = 0
    approved: int = 0
    rejected: int = 0
    edited: int = 0
    expired: int = 0
    automatic: int = 0
    pending: int = 0
    waits: list[float] = field(default_factory=list)
    """The seconds that each decision by people took."""

    def add(self, other: "Tally") -> None:
        for name in ("asked", "approved", "rejected", "edited", "expired", "automatic", "pending", "waits"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def approval_rate(self) -> float | None:
        """Of the requests that people answered, the share that they approved as it stood."""
        answered = self.approved + self.rejected + self.edited
        return self.approved / answered if answered else None

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None


@dataclass
class Trend:
    whole: Tally
    spans: list[Tally]


@dataclass
class History:
    overall: Tally
    trends: dict[str, Trend]
    """By policy."""
    cut_at: float | None = None
    """Set if requests before this time were left out, as there were too many."""


def tallies(tx: Tx, rules: Rules, since: float, teams: Collection[str] | None = None) -> list[Tally]:
    """For each policy, the requests that were opened since then. With `teams`, only theirs."""
    found = {name: Tally(name, mode_of(tx, name, policy)) for name, policy in rules.policies.items()}
    for row in tx.rows(_to_count(teams).where(_REQUEST.created_at >= since, _REQUEST.policy.in_(found))):
        _count(found[row["policy"]], row)
    return list(found.values())


def decision_history(tx: Tx, rules: Rules, starts: Sequence[float], teams: Collection[str] | None = None) -> History:
    """Each policy's requests, by the span of time in which they were opened. The last span runs until now."""
    trends = {
        name: Trend(Tally(name, mode_of(tx, name, policy)), [Tally() for _ in starts])
        for name, policy in rules.policies.items()
    }
    history = History(Tally(), trends)
    # Ids begin with the time, so the primary key leads to the newest without a scan.
    page = _to_count(teams).order_by(_REQUEST.id.desc()).limit(_PAGE)
    later_page = page.where(_REQUEST.id < bindparam("before"))
    rows = tx.rows(page)
    for _ in range(MOST_COUNTED // _PAGE):
        recent = [row for row in rows if row["created_at"] >= starts[0]]
        if not recent:
            break
        for row in recent:
            if trend := trends.get(row["policy"]):
                _count(trend.spans[bisect_right(starts, row["created_at"]) - 1], row)
        rows = tx.rows(later_page, before=rows[-1]["id"])
    history.cut_at = max((row["created_at"] for row in rows if row["created_at"] >= starts[0]), default=None)
    for trend in trends.values():
        for span in trend.spans:
            trend.whole.add(span)
        history.overall.add(trend.whole)
    return history


def _to_count(teams: Collection[str] | None) -> Select[Any]:
    """A policy may have come from another team, whose requests stay that team's."""
    if teams is None:
        return _TO_COUNT
    team = select(tables.runs.c.team).where(tables.runs.c.id == _REQUEST.run_id).scalar_subquery()
    return _TO_COUNT.where(team.in_(teams))


def _count(tally: Tally, row: dict[str, Any]) -> None:
    """Takes a row rather than a `Request`, since a page reads tens of thousands."""
    state = row["state"]
    tally.asked += 1
    if row["first_voter"] and row["first_voter"]["via"] == "policy":
        tally.automatic += 1
    elif state in ("approved", "rejected"):
        tally.approved += state == "approved"
        tally.rejected += state == "rejected"
        if row["last_vote_at"] is not None:
            tally.waits.append(row["last_vote_at"] - row["created_at"])
    elif state == "superseded":
        tally.edited += row["ballot"]["edited"]
    else:
        tally.expired += state == "expired"
        tally.pending += state == "pending"
