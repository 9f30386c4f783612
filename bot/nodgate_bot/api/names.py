"""What to call the people of a request. The API's other fields have keys and ids, which a program can rely on."""

from nodgate_bot.api.routing import Shape
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.records import ChangeRequest, Request, Vote


class RequestNames(Shape):
    """For showing only. A name can change, and one in quotation marks is from a chat profile."""

    requesters: list[str]
    """Those for whom it was made."""
    voters: list[str]
    """One for each of `votes`."""
    changes_requested_by: str | None
    edited_by: list[str]


def request_names(rules: Rules, request: Request) -> RequestNames:
    ballot = request.ballot
    asked = None if request.altered else ballot.changes_requested
    return RequestNames(
        requesters=[rules.name_of(each) for each in ballot.requesters],
        voters=[_voter(rules, vote) for vote in ballot.votes],
        changes_requested_by=_voter(rules, asked) if asked else None,
        edited_by=[rules.name_of(rules.known_names.whose(each, rules.people)) for each in request.question.edited_by],
    )


def _voter(rules: Rules, answer: Vote | ChangeRequest) -> str:
    if answer.actor.kind == "policy":
        return answer.name
    name = rules.name_of(answer.actor.principal if answer.actor.in_chat else answer.who)
    return name if answer.seat == answer.who else f"{name} for {rules.name_of(answer.seat)}"
