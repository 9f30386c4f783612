"""Several requests answered together. A batch is not stored: each request is decided in its own transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import queries, requests
from nodgate_engine.approvals.decide import VoteCode, VoteResult
from nodgate_engine.approvals.queries import RequestView
from nodgate_engine.cards import NOTE_FIELDS, Question, RequestState
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Behind, Conflict, Invalid, NotFound, Unavailable
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.runs import flood_pages, records, visibility
from nodgate_engine.runs.commands import RequestRef, RunCommands
from nodgate_engine.runs.flood_pages import FloodPage
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx, rule_history

LARGEST_BATCH = 100

BatchCode = VoteCode | Literal["not-found", "needs-form", "unavailable"]


@dataclass(frozen=True)
class Decision:
    request_id: str
    fingerprint: str
    """Of what they were shown."""
    approved: bool
    note: str = ""


@dataclass(frozen=True)
class DecisionResult:
    request_id: str
    code: BatchCode
    state: RequestState | None = None
    """The request's, afterwards. None if it is not theirs to know, or could not be read."""
    repeated: bool = False
    """They had given the same answer before."""
    vote: VoteResult | None = None
    """Set if it got as far as being checked as a vote."""

    @property
    def recorded(self) -> bool:
        return self.code in ("decided", "counted")


class Batches(Service):
    async def view(self, principal: Principal, request_ids: Sequence[str]) -> list[RequestView]:
        """These requests as they see them, each once. Those in which they have no part are left out."""
        authorize(principal, "request.decide")
        wanted = list(dict.fromkeys(request_ids))
        _require_small(wanted)
        config = self._core.config

        def read(tx: Tx, lookups: Lookups) -> list[RequestView]:
            rule_history.require_newest(tx, config.digest)
            views = []
            for each in wanted:
                try:
                    request = visibility.visible_request(tx, config, lookups, principal, each)
                except NotFound:
                    continue
                views.append(queries.view_of(tx, config.rules, lookups, principal.actor, request))
            return views

        return await self._core.directory.read(read)

    async def of_flood(self, principal: Principal, flood_id: str, *, after: str = "") -> FloodPage:
        """The batch of a flood's requests that comes after the request with this id."""
        authorize(principal, "account.use")
        config = self._core.config

        def read(tx: Tx, lookups: Lookups) -> FloodPage:
            rule_history.require_newest(tx, config.digest)
            return flood_pages.page(tx, config.rules, lookups, principal, flood_id, after, LARGEST_BATCH)

        return await self._core.directory.read(read)

    async def decide(self, principal: Principal, decisions: Sequence[Decision]) -> list[DecisionResult]:
        """A result for each decision, in order. One that is refused holds up no other."""
        authorize(principal, "request.decide")
        _require_small(decisions)
        results = []
        for decision in decisions:
            try:
                result = await self._core.command(partial(_decide_one, actor=principal.actor, decision=decision))
            except NotFound:
                result = DecisionResult(decision.request_id, "not-found")
            except Conflict:
                result = DecisionResult(decision.request_id, "closed")
            except Behind:
                result = DecisionResult(decision.request_id, "behind")
            except Unavailable:
                result = DecisionResult(decision.request_id, "unavailable")
            results.append(result)
        return results


def needs_form(question: Question) -> bool:
    """Whether a yes says more than a note. A field's default counts, as nobody in a batch has seen it."""
    return not question.is_approval or not question.fields.keys() <= set(_note_fields(question))


def _decide_one(commands: RunCommands, actor: Actor, decision: Decision) -> DecisionResult:
    tx = commands.tx
    rules = commands.config.rules
    run = records.lock_by_request(tx, decision.request_id)
    authorize(Principal.of(rules, actor), "request.decide", visibility.as_resource(run))
    request = requests.load(tx, decision.request_id)
    person = rules.identify(actor.principal)
    if not queries.is_involved(tx, rules, commands.lookups, person, request):
        return DecisionResult(request.id, "not-found")

    if request.state == "superseded" or decision.fingerprint != request.fingerprint:
        return DecisionResult(request.id, "changed", request.state)
    is_repeat = any((vote.who, vote.approved) == (person.key, decision.approved) for vote in request.ballot.votes)
    if is_repeat and request.state in requests.ACTED_ON:
        code: BatchCode = "counted" if request.state == "pending" else "decided"
        return DecisionResult(request.id, code, request.state, repeated=True)
    if request.state != "pending" or tx.now >= request.expires_at:
        return DecisionResult(request.id, "closed", request.state)
    is_a_no = request.question.is_approval and not decision.approved
    if needs_form(request.question) and not is_a_no:
        return DecisionResult(request.id, "needs-form", request.state)

    ref = RequestRef(request.run_id, request.id, fingerprint=decision.fingerprint)
    result = commands.answer(ref, actor, _answer(request.question, decision))
    return DecisionResult(request.id, result.code, result.card.state if result.card else request.state, vote=result)


def _answer(question: Question, decision: Decision) -> dict[str, Any]:
    answer: dict[str, Any] = {"approved": decision.approved}
    if decision.note:
        answer[next(iter(_note_fields(question)), "notes")] = decision.note
    return answer


def _note_fields(question: Question) -> list[str]:
    """The fields that take a note: free text, under one of the usual names."""
    fields = ((name, question.fields.get(name)) for name in NOTE_FIELDS)
    return [name for name, each in fields if isinstance(each, dict) and _is_free_text(each)]


def _is_free_text(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "string" and "enum" not in schema and not schema.get("default")


def _require_small(batch: Sequence[object]) -> None:
    if len(batch) > LARGEST_BATCH:
        raise Invalid(message("a batch has at most {most} requests; split it", most=LARGEST_BATCH))
