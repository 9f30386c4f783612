"""What the people in a scenario do. Each acts as if freshly signed in to the console."""

from typing import Any, NamedTuple, get_args

from nodgate_bot.sandbox.gateway import Sandbox
from nodgate_bot.sandbox.scenarios.files import Place
from nodgate_bot.sandbox.scenarios.format import Answer
from nodgate_engine.cards import NOTE_FIELDS, Question
from nodgate_engine.people import Actor
from nodgate_engine.records import DenialReason, Request, RequestRef, first_vote_mark
from nodgate_engine.workflow.document import BadFile, suggestion

_WHY = {
    "not-approver": "they are not an approver of the present stage",
    "requester": "they are a requester, and the policy has no `self_approval`",
    "already-voted": "they have voted on this request before",
    "unlinked": "their account is not under `people`, and could be that of someone who may not approve",
    "over-limit": "the amount is above their approval limit",
    "needed-later": "a later stage cannot be met without them",
    "being-revised": "changes have been requested, so it must be amended first",
    "not-revisable": "the gate is not `revisable`",
}


class Refused(NamedTuple):
    code: str
    why: str


async def give(box: Sandbox, answer: Answer, request: Request, place: Place) -> Refused | None:
    """Raises BadFile if the answer does not fit the question."""
    name = str(answer.by)
    account = None if box.engine.config.rules.identify(name).listed else name
    actor = Actor.from_console(name, "scenario", signed_in_at=box.clock(), chat_account=account)
    principal = box.engine.principal(actor)
    ref = RequestRef(request.run_id, request.id, mark=first_vote_mark(request))
    requests = box.engine.requests
    if answer.edit:
        result = await requests.edit(principal, ref, answer.edit)
    elif answer.request_changes:
        result = await requests.request_changes(principal, ref, answer.request_changes)
    else:
        result = await requests.answer(principal, ref, _filled_in(request.question, answer, place))
    if result.next_step == "done":
        return None
    problems = "; ".join(f"`{field}` {problem}" for field, problem in result.problems.items())
    return Refused(result.code, problems or _WHY.get(result.code, result.code))


def judge(answer: Answer, refusal: Refused | None, place: Place) -> None:
    """Raises BadFile unless the answer was taken or refused as the scenario says."""
    who = answer.by or "the caller"
    if refusal is None:
        if answer.refused:
            raise BadFile([place.fault(f"the answer of {who} should have been refused, but it was taken")])
        return
    # A bare `true` is about the person. It must not hide a slip in the answer, or a request that had closed.
    is_meant = answer.refused is True and refusal.code in get_args(DenialReason)
    if not is_meant and answer.refused != refusal.code:
        problem = f"the answer of {who} was refused: {refusal.why}; if that is right, write `refused: {refusal.code}`"
        raise BadFile([place.fault(problem)])


def _filled_in(question: Question, answer: Answer, place: Place) -> dict[str, Any]:
    """The gateway drops what a form did not ask for, so that is caught here."""
    values = dict(answer.values or {})
    for name in values:
        if name not in question.fields:
            hint = suggestion(name, question.fields) or f"; it has {', '.join(question.fields) or 'none'}"
            raise BadFile([(place / "values" / name).fault(f"the form has no field `{name[:100]}`{hint}")])
    if answer.note:
        field = next((name for name in NOTE_FIELDS if name in question.fields), None)
        if field is None:
            raise BadFile([(place / "note").fault("this form takes no note; remove `note`")])
        values[field] = answer.note
    if question.is_approval and answer.approved is None:
        raise BadFile([place.fault("this gate asks for a yes or a no; add `approved`")])
    if question.is_approval:
        return values | {"approved": answer.approved}
    if answer.approved is not None:
        raise BadFile([(place / "approved").fault("this gate is a form with no `approved`; give only `values`")])
    return values
