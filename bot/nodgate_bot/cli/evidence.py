"""`nodgate audit verify FILE`: checks an evidence file or a signed export, and reads nothing else."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import typer

from nodgate_bot.cli.options import json_object
from nodgate_bot.cli.output import printable
from nodgate_bot.decision_text import DecisionText, names
from nodgate_bot.words import ENGLISH, Words
from nodgate_engine import records
from nodgate_engine.cards import Action
from nodgate_engine.errors import Invalid
from nodgate_engine.files import MEGABYTE
from nodgate_engine.records import Evidence, ExportStatement
from nodgate_engine.values import dump_json
from nodgate_engine.workflow.document import read_text

_LARGEST_EVIDENCE = 256 * MEGABYTE
_STARTS_OF_EXPORTS = ('{"seq":', '{"export":')
_NEEDS_A_KEY = """\
Not checked: anyone can make a file that carries its own key, so this needs the gateway's, from somewhere else.
Add --fingerprint with the one at the foot of Admin > Decisions in the console, or --keys with a saved
/.well-known/jwks.json."""


def check(file: Path, typed_fingerprints: Sequence[str], keys: Path | None) -> None:
    trusted = [records.read_fingerprint(each) for each in typed_fingerprints]
    trusted += records.fingerprints_in(json_object(read_text(keys))) if keys else []
    if not trusted:
        print(_NEEDS_A_KEY, file=sys.stderr)
        raise typer.Exit(2)
    try:
        lines = _checked(file, trusted)
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}; check its path and permissions") from None
    except Invalid as fault:
        print(f"FAILED: {fault}.")
        raise typer.Exit(1) from None
    for line in lines:
        print(printable(line))


def _checked(path: Path, trusted: Sequence[str]) -> list[str]:
    with path.open(encoding="utf-8-sig") as file:
        try:
            first_line = file.readline(_LARGEST_EVIDENCE)
            if first_line.startswith(_STARTS_OF_EXPORTS):
                return list(_export_in_words(records.verify_export(chain([first_line], file), trusted)))
            text = first_line + file.read(_LARGEST_EVIDENCE + 1 - len(first_line))
        except UnicodeDecodeError:
            raise Invalid("it is not UTF-8, as the gateway's files are; use it as it was downloaded") from None
    if len(text) > _LARGEST_EVIDENCE:
        raise Invalid("it is over the limit of 256 MB for an evidence file")
    return list(_evidence_in_words(records.verify_evidence(text, trusted)))


def _export_in_words(export: ExportStatement) -> Iterator[str]:
    yield f"Verified: {export.issuer} signed this export at {export.issued_at}, and nothing has changed since."
    whose = "" if export.team is None else f" of the team {export.team}" if export.team else " of the unnamed team"
    since = f" from {export.start}" if export.start else ""
    until = f" before {export.end}" if export.end else ""
    yield f"It holds all {export.entries} entries{whose}{since}{until}, out of {export.seq} that the log then had."


def _evidence_in_words(evidence: Evidence) -> Iterator[str]:
    decision = evidence.decision
    text = DecisionText(decision, Words(ENGLISH, None))
    yield f"Verified: {evidence.issuer} signed this at {text.time(evidence.issued_at)}, and nothing has changed since."
    yield ""
    yield f"{text.outcome}: {decision.title}"
    facts = {
        "Request": decision.request,
        "Workflow": decision.workflow,
        "Team": decision.team,
        "Policy": decision.policy,
        "Amount": decision.amount_text,
        "Asked": f"{text.time(decision.asked_at)} by {decision.caller.name}",
        "For": names(decision.requesters),
        "Decided": text.time(decision.decided_at),
        "Result": text.result,
    }
    yield from (f"  {name + ':':<10}{value}" for name, value in facts.items() if value)

    yield from _section("Votes", list(_votes(text)) or ["Nobody voted."])
    if decision.shown:
        question = decision.shown.question
        entered = [f"Entered: {dump_json(question.entered.values)}"] if question.entered else []
        yield from _section(
            "What was shown", [*_quoted(question.evidence), *entered, *_actions(decision.shown.actions)]
        )
        yield from _section("What a rejection would send", list(_actions(decision.shown.on_decline)))
    named = {file.sha256: file.name for file in decision.shown.question.files} if decision.shown else {}
    yield from _section("Files, by SHA-256", [f"{each}  {named.get(each, '')}" for each in decision.files_sha256])
    yield from _section("What was sent", list(_writes(text)) or ["Nothing."])
    if decision.pruned_at:
        yield ""
        yield f"Retention removed the texts on {text.time(decision.pruned_at)}: the title and message, the notes, the"
        yield "files, and the address and body of each write. Who decided, when, the amount and the digests remain."


def _votes(text: DecisionText) -> Iterator[str]:
    for vote in text.decision.votes:
        yield text.whole_vote(vote)
        if vote.values:
            yield f"  Entered: {dump_json(vote.values)}"


def _actions(actions: Sequence[Action]) -> Iterator[str]:
    for action in actions:
        yield f"{action.step}: {action.method} {action.where}"
        yield from _quoted(action.text)


def _writes(text: DecisionText) -> Iterator[str]:
    for write in text.decision.writes:
        yield f"{text.write(write)} {write.problem}".rstrip()
        yield from _quoted(write.text if write.was_sent else "")


def _section(heading: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", heading, *(f"  {line}" for line in lines))


def _quoted(text: str) -> Iterator[str]:
    """Someone's words, marked so that no line of them passes for the command's own."""
    return (f"  | {line}" for line in text.splitlines())
