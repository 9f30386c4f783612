"""A request, with its actions, votes and cards, as it appears on the wire."""

from typing import Any

from nodgate_bot.api.routing import Shape
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.requests import Request
from nodgate_engine.approvals.shown_actions import readable
from nodgate_engine.cards import RequestState
from nodgate_engine.values import iso


class ShownAction(Shape):
    step: str
    operation_id: str
    summary: str
    method: str
    where: str
    headers: dict[str, str]
    text: str
    mentions: list[str]
    cost: str
    undo: str
    undo_by: str
    conditional: bool
    repeated: bool


class CardCopy(Shape):
    to: str
    state: str
    problem: str | None


class VoteCast(Shape):
    by: str
    via: str
    approved: bool
    note: str
    values: dict[str, Any]
    """What they filled in, on which later approvers must agree."""
    at: str


class ApprovalRequest(Shape):
    id: str
    step_id: str
    step_execution_id: str
    status: RequestState
    policy: str
    fingerprint: str
    title: str
    evidence: str
    is_approval: bool
    """If not, it is a form: any valid answer lets the run go on."""
    form: dict[str, Any]
    changes: list[dict[str, str]]
    actions: list[ShownAction]
    on_decline: list[ShownAction]
    votes: list[VoteCast]
    cards: list[CardCopy]
    created_at: str
    expires_at: str


def approval_request(request: Request, copies: list[Delivery]) -> ApprovalRequest:
    question, intent = request.question, request.intent
    return ApprovalRequest(
        id=request.id,
        step_id=intent.step,
        step_execution_id=intent.step_run,
        status=request.state,
        policy=request.policy,
        fingerprint=request.fingerprint,
        title=question.title,
        evidence=question.evidence,
        is_approval=question.is_approval,
        form=question.form,
        changes=[dict(change) for change in question.changes],
        actions=[ShownAction(**dict(action)) for action in readable(intent, intent.actions)],
        on_decline=[ShownAction(**dict(action)) for action in readable(intent, request.on_decline)],
        votes=votes_of(request),
        cards=[CardCopy(to=copy.address, state=copy.state, problem=copy.problem) for copy in copies],
        created_at=iso(request.created_at),
        expires_at=iso(request.expires_at),
    )


def votes_of(request: Request) -> list[VoteCast]:
    return [
        VoteCast(
            by=vote.name,
            via=vote.actor.via,
            approved=vote.approved,
            note=vote.note,
            values=request.question.terms(vote.answer),
            at=iso(vote.at),
        )
        for vote in request.ballot.votes
    ]
