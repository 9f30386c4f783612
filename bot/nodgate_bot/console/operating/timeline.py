"""A run's audit entries as a story: decision, receipt, outcome and compensation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nodgate_bot.console.html import timestamp
from nodgate_bot.words import Words
from nodgate_engine.runs.queries import RunDetail

# The entries that are told, with the record that each belongs to and its tone. The audit log has the rest.
_TOLD = {
    "run.started": ("run", "quiet"),
    "run.cancel_requested": ("run", "warn"),
    "run.migrated": ("run", "quiet"),
    "run.finished": ("run", "quiet"),
    "request.opened": ("decision", "busy"),
    "request.voted": ("decision", "good"),
    "request.approved": ("decision", "good"),
    "request.rejected": ("decision", "bad"),
    "request.expired": ("decision", "bad"),
    "request.amended": ("decision", "warn"),
    "request.superseded": ("decision", "quiet"),
    "request.cancelled": ("decision", "quiet"),
    "request.escalated": ("decision", "warn"),
    "decision.refused": ("decision", "warn"),
    "card.failed": ("decision", "warn"),
    "step.withheld": ("outcome", "quiet"),
    "operation.sending": ("receipt", "busy"),
    "operation.accepted": ("receipt", "busy"),
    "operation.reported": ("receipt", "busy"),
    "operation.reconciling": ("outcome", "warn"),
    "operation.unknown": ("outcome", "warn"),
    "operation.succeeded": ("outcome", "good"),
    "operation.failed": ("outcome", "bad"),
    "operation.withheld": ("outcome", "quiet"),
    "operation.skipped": ("outcome", "warn"),
    "case.opened": ("case", "warn"),
    "case.command": ("case", "busy"),
    "case.closed": ("case", "good"),
}


class Moment(NamedTuple):
    at: float
    record: str
    tone: str
    sentence: str
    detail: str
    path: str


def tell(events: Sequence[dict[str, Any]], dossier: RunDetail, say: Words) -> list[Moment]:
    undoings = {each.id for each in dossier.operations if each.plan.undoes}
    return [_moment(event, event.get("operation") in undoings, say) for event in events if event["kind"] in _TOLD]


def _moment(event: dict[str, Any], undoing: bool, say: Words) -> Moment:
    kind, actor = event["kind"], event.get("actor")
    record, tone = _TOLD[kind]
    who = event.get("person") or event.get("caller") or (actor.get("principal") if isinstance(actor, dict) else actor)
    outcome = say(f"outcome.{event['outcome']}") if kind == "run.finished" and event.get("outcome") else "—"
    named = {name: event.get(name) for name in ("step", "policy", "command", "to")}
    named["step"] = say("record.undoing", step=named["step"]) if undoing else named["step"]
    said = (event.get(name) for name in ("reason", "evidence", "problem"))
    return Moment(
        at=timestamp(event["at"]),
        record=say(f"record.{'compensation' if undoing else record}"),
        tone=tone,
        sentence=say(f"event.{kind}", who=who, outcome=outcome, **named),
        detail="\n".join(str(each) for each in said if each),
        path=next((f"/{name}s/{event[name]}" for name in ("case", "request") if event.get(name)), "")
        if kind.endswith(".opened")
        else "",
    )
