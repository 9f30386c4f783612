"""Puts a request's amount on its card, and takes Approve off the card of someone whose yes would not count."""

from nodgate_engine.approvals.approvers import Approvers, amount_to_approve
from nodgate_engine.approvals.policy import Rules, role_in
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Card, ShownAmount
from nodgate_engine.people import Person


def with_amount(rules: Rules, request: Request, card: Card, reader: Person | None) -> Card:
    """`reader` is None for a card that several people see."""
    ballot = request.ballot
    policy = rules.policies.get(request.policy)
    limits = policy.approval_limits if policy and request.state == "pending" else {}
    if not (request.intent.amount or ballot.budget or ballot.past_auto_budget or limits):
        return card
    amount = amount_to_approve(request)
    form = request.intent.amount_format
    shown = ShownAmount(
        text=request.amount_text,
        exact=request.intent.amount or "",
        format=form.model_dump() if form else None,
        budget=ballot.budget,
        past_auto_budget=ballot.past_auto_budget,
        above_limits=tuple(role_in(entry) or rules.name_of(entry) for entry, most in limits.items() if amount > most),
    )
    card = card.model_copy(update={"amount": shown})
    return for_reader(rules, request, card, reader) if reader else card


def for_reader(rules: Rules, request: Request, card: Card, reader: Person) -> Card:
    policy = rules.policies.get(request.policy)
    if policy is None or not policy.approval_limits or request.state != "pending":
        return card
    approvers = Approvers(rules, policy, request.ballot, None, amount=amount_to_approve(request))
    is_over_limit = approvers.is_over_limit(reader) or reader.key in request.ballot.limited_delegates
    return without_approve(card) if is_over_limit else card


def without_approve(card: Card) -> Card:
    """A no may need its form. A form with no yes or no in it cannot be answered at all."""
    tokens = {choice: token for choice, token in card.tokens.items() if choice != "approve"}
    kept = tokens if card.question.is_approval else {}
    return card.model_copy(update={"is_over_limit": True, "edit": "none", "tokens": kept})
