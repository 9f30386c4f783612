"""Exports the audit log, whole or in part, and checks a signed export with nothing but a key's fingerprint."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TextIO

from sqlalchemy import ColumnElement, bindparam, func, select

from nodgate_engine import audit, signed_files, spreadsheet
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.periods import ALL_TIME, Period
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.transaction import GENESIS
from nodgate_engine.values import as_text, dump_json, iso, parse_json

_KIND = "nodgate-export+jwt"
_LAST_LINE = '{"export":'
_CSV_COLUMNS = ("kind", "run", "request", "step", "person", "via", "decision", "reason", "policy", "fingerprint")
_ENTRY = tables.audit.c
_EARLIER = tables.audit.alias("earlier").c
_PREVIOUS = func.coalesce(select(_EARLIER.hash).where(_EARLIER.seq == _ENTRY.seq - 1).scalar_subquery(), GENESIS)
_ENTRIES_AT_A_TIME = 250


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    form: Literal["jsonl", "csv"] = "jsonl"
    period: Period = ALL_TIME
    team: str | None = None
    signed: bool = False


class ExportStatement(NamedTuple):
    """What the gateway signed of an export."""

    issuer: str
    issued_at: str
    entries: int
    start: str | None
    end: str | None
    team: str | None
    seq: int
    """The length of the whole log."""


def write(tx: Tx, config: EngineConfig, options: ExportOptions, out: TextIO) -> None:
    """A part of the log is always signed, as its hashes cannot show that nothing is left out."""
    matching = audit.written_in(options.period)
    if options.team is not None:
        _require_team(tx, config, options.team)
        matching.append(audit.seen_by(config.rules, [options.team]))
    if options.form == "csv":
        _write_csv(_entries(tx, matching), out)
    elif options.signed or matching:
        _write_signed(tx, config, matching, options, out)
    else:
        out.writelines(map(_line, audit.entries(tx)))


def verify_export(lines: Iterable[str], fingerprints: Collection[str]) -> ExportStatement:
    """Raises Invalid unless a trusted key signed exactly these lines."""
    digest = hashlib.sha256()
    last = ""
    for line in lines:
        if line.strip():
            digest.update(last.encode())
            last = line.rstrip("\r\n") + "\n"
    if not last.startswith(_LAST_LINE):
        raise Invalid("it does not end with a signature; it was cut short, or is a whole log exported without --signed")
    try:
        signature = parse_json(last)["export"]
    except ValueError:
        signature = None
    if last != _last_line(signature):
        raise Invalid("its last line has been changed or cut short")
    claims = signed_files.trusted_claims(signature, _KIND, fingerprints)
    if claims["sha256"] != digest.hexdigest():
        raise Invalid("an entry has been changed, added or removed since it was signed")
    about = (claims[name] for name in ("entries", "start", "end", "team", "seq"))
    return ExportStatement(claims["iss"], iso(claims["iat"]), *about)


def _entries(tx: Tx, matching: list[ColumnElement[bool]]) -> Iterator[dict[str, Any]]:
    page = select(tables.audit, _PREVIOUS.label("previous")).where(_ENTRY.seq > bindparam("after"), *matching)
    after = 0
    while rows := tx.rows(page.order_by(_ENTRY.seq).limit(_ENTRIES_AT_A_TIME), after=after):
        yield from rows
        after = rows[-1]["seq"]


def _line(entry: dict[str, Any]) -> str:
    """The entry's exact hashed text, after all else that it takes to work its hash out."""
    previous = f'"previous":"{entry["previous"]}",' if "previous" in entry else ""
    return f'{{"seq":{entry["seq"]},"hash":"{entry["hash"]}",{previous}{entry["body"][1:]}\n'


def _require_team(tx: Tx, config: EngineConfig, team: str) -> None:
    """One that has left the configuration still has its history."""
    teams = config.rules.teams
    if team not in teams.names and not tx.row(select(tables.runs.c.id).where(tables.runs.c.team == team).limit(1)):
        raise Invalid(f"there is no team `{team}`; the configuration has {', '.join(teams.named) or 'none'}")


def _write_signed(
    tx: Tx, config: EngineConfig, matching: list[ColumnElement[bool]], options: ExportOptions, out: TextIO
) -> None:
    finding = audit.verify(tx)
    if finding.bad_entry is not None:
        raise Conflict(
            f"the log is broken at entry {finding.bad_entry}, so it is not signed: {finding.problem}."
            " An export of the whole log, or as CSV, needs no signature"
        )
    digest = hashlib.sha256()
    count = 0
    for line in map(_line, _entries(tx, matching)):
        out.write(line)
        digest.update(line.encode())
        count += 1
    start, end = (None if each is None else iso(each) for each in options.period)
    claims = {"iss": config.public_url, "iat": int(tx.now), "sha256": digest.hexdigest(), "entries": count}
    claims |= {"start": start, "end": end, "team": options.team, "seq": finding.entries}
    out.write(_last_line(signed_files.signature(config.signer, _KIND, claims)))


def _last_line(signature: object) -> str:
    return f"{_LAST_LINE}{dump_json(signature)}}}\n"


def _write_csv(entries: Iterable[dict[str, Any]], out: TextIO) -> None:
    """For people."""
    out.write(spreadsheet.BYTE_ORDER_MARK + spreadsheet.lines([["seq", "at", *_CSV_COLUMNS, "entry", "hash"]]))
    for entry in entries:
        body = parse_json(entry["body"])
        actor = body.get("actor") or {}
        facts = {"person": actor.get("principal"), "via": actor.get("via")} | body
        cells = ("" if facts.get(name) is None else as_text(facts[name]) for name in _CSV_COLUMNS)
        row = [entry["seq"], body.get("at"), *map(spreadsheet.text_cell, (*cells, entry["body"], entry["hash"]))]
        out.write(spreadsheet.lines([row]))
