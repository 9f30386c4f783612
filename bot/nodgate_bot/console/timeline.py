"""A run's story, told from the audit entries that matter to an operator. The audit log has the rest."""

from typing import Any, NamedTuple

from nodgate_bot.console.html import timestamp
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.words import Words
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.records import Overview

KINDS = {
    "run.started": "quiet",
    "run.cancel_requested": "warn",
    "run.migrated": "quiet",
    "run.finished": "quiet",
    "request.opened": "busy",
    "request.voted": "good",
    "request.approved": "good",
    "request.rejected": "bad",
    "request.expired": "bad",
    "request.changes_requested": "warn",
    "request.amended": "warn",
    "request.superseded": "quiet",
    "request.cancelled": "quiet",
    "request.escalated": "warn",
    "decision.refused": "warn",
    "card.failed": "warn",
    "step.withheld": "quiet",
    "operation.accepted": "busy",
    "operation.reported": "busy",
    "operation.reconciling": "warn",
    "operation.unknown": "warn",
    "operation.succeeded": "good",
    "operation.failed": "bad",
    "operation.withheld": "quiet",
    "operation.skipped": "warn",
    "case.opened": "warn",
    "case.taken": "quiet",
    "case.given_back": "quiet",
    "case.command": "busy",
    "case.closed": "good",
}
"""Each with its tone."""


class Event(NamedTuple):
    at: float
    tone: str
    sentence: str
    remarks: str
    """What a person wrote."""
    path: str
    """The page of the request or case that this entry opened, if it did."""


def events(overview: Overview, rules: Rules, say: Words) -> list[Event]:
    found: list[Event] = []
    for entry in overview.entries:
        event = _event(entry, overview, rules, say)
        is_another_try = entry["kind"].startswith("operation.") and found and found[-1].sentence == event.sentence
        if not is_another_try:
            found.append(event)
    return found


def _event(entry: dict[str, Any], overview: Overview, rules: Rules, say: Words) -> Event:
    kind = entry["kind"]
    is_undo = str(entry.get("operation") or entry.get("case")).endswith("_undo")
    shown = overview.steps.get(entry.get("step", ""))
    step = one_line(shown.summary if shown else entry.get("step", ""), 120)
    command = f"command.{entry.get('command')}"
    if is_undo and f"{command}.undo" in say:
        command += ".undo"
    sentence = say(
        f"event.{kind}",
        who=_who(entry, rules),
        step=say("record.undoing" if is_undo else "record.step", step=step),
        policy=entry.get("policy"),
        to=rules.name_of(entry["to"]) if isinstance(entry.get("to"), str) else "",
        command=say(command) if command in say else "",
        outcome=say(f"outcome.{entry['outcome']}") if kind == "run.finished" and entry.get("outcome") else "—",
    )
    names = ("reason", "evidence") if kind.startswith("operation.") else ("reason", "evidence", "problem")
    remarks = "\n".join(say.translate_stored(str(entry[name])).plain for name in names if entry.get(name))
    return Event(timestamp(entry["at"]), KINDS[kind], sentence, remarks, _opened_page(entry))


def _who(entry: dict[str, Any], rules: Rules) -> str:
    actor = entry.get("actor")
    if isinstance(actor, dict):
        return rules.name_of(actor.get("principal") or "")
    return rules.name_of_caller(entry["caller"]) if entry.get("caller") else str(entry.get("person") or actor)


def _opened_page(entry: dict[str, Any]) -> str:
    if entry["kind"] == "case.opened" and entry.get("case"):
        return f"/cases/{entry['case']}"
    if entry["kind"] == "request.opened" and entry.get("request"):
        return f"/requests/{entry['request']}"
    return ""
