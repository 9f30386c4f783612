"""The first approver's values stand, or the last one could choose them alone.

A later approver agrees to them by giving the same ones, or by answering from something that showed them. Whatever is
drawn after the first vote has that vote's mark: a card in its tokens, a page in its form. A blank takes the first
approver's value only in an answer that brings the mark back.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from nodgate_engine.approvals.requests import Request
from nodgate_engine.messages import message
from nodgate_engine.values import dump_json

MARK_LENGTH = 12


def values(request: Request) -> dict[str, Any]:
    votes = request.ballot.votes
    return request.question.terms(votes[0].answer) if votes else {}


def mark(request: Request) -> str:
    """Empty while there are no values to agree to. It is no secret, and says nothing of them."""
    if not values(request):
        return ""
    vote = request.ballot.votes[0]
    # A restore can take a vote back, so the mark of that one must not fit the next.
    return hashlib.sha256(f"{request.id} {vote.who} {vote.at:.3f}".encode()).hexdigest()[:MARK_LENGTH]


def disputes(request: Request, answer: dict[str, Any]) -> Mapping[str, str]:
    """A problem for each field in which a later yes differs from the first."""
    agreed = values(request)
    own = request.question.terms(answer)
    return {
        name: message(
            "{person} has already approved this as {value}; agree or reject",
            person=request.ballot.votes[0].name,
            value=dump_json(agreed.get(name))[:100],
        )
        for name in own | agreed
        if dump_json(own.get(name)) != dump_json(agreed.get(name))
    }
