"""The hash-chained log: verifying and searching it. `Tx.audit` writes its entries."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, bindparam, exists, false, func, or_, select, true

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.people import Person
from nodgate_engine.periods import ALL_TIME, Period
from nodgate_engine.proofs import Signer
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit, audit_head, runs
from nodgate_engine.store.transaction import GENESIS, link
from nodgate_engine.teams import UNNAMED
from nodgate_engine.values import dump_json, iso, parse_json

# Whose entries they are

# The gateway's own entries that name no team's workflow, policy, key or count.
_NEUTRAL_KINDS = (
    *("writes.paused", "writes.resumed", "external_resume.turned_off", "external_resume.turned_on"),
    *("console.signed_in", "console.signed_out", "account.deactivated", "account.reactivated", "keys.replaced"),
)
# `Tx.audit` writes the team at a fixed place, where no text of a caller's can pass for it.
_BEFORE_TEAM = '","run":null,"team":'
_AFTER_KIND = func.length(audit.c.kind) + len('{"at":"2030-01-31T09:00:00.000Z","kind":"') + 1


def seen_by(rules: Rules, teams: Collection[str] | None) -> ColumnElement[bool]:
    """The condition for the entries that the auditors of these teams may see. With None, that is every entry.

    The unnamed team's also see those of the whole gateway, as far as they can show nothing of another team.
    """
    if teams is None:
        return true()
    has_no_run = audit.c.run_id.is_(None)
    own_run = exists().where(runs.c.id == audit.c.run_id, runs.c.team.in_(teams))
    without_run: list[ColumnElement[bool]] = [
        false(),
        *(_goes_on_with(_BEFORE_TEAM + dump_json(team)) for team in teams),
    ]
    if UNNAMED in teams:
        is_neutral = audit.c.kind.in_(_NEUTRAL_KINDS) if rules.teams.named else true()
        without_run.append(~_goes_on_with(_BEFORE_TEAM) & is_neutral)
    return (has_no_run & or_(*without_run)) | (~has_no_run & own_run)


def count(tx: Tx, seen: ColumnElement[bool], up_to: int) -> int:
    return int(tx.execute(select(func.count()).select_from(audit).where(seen, audit.c.seq <= up_to)).scalar_one())


def _goes_on_with(text: str) -> ColumnElement[bool]:
    return func.substr(audit.c.body, _AFTER_KIND, len(text)) == text


# Verifying

CHECKPOINT = "nodgate-checkpoint+jwt"
# Pages are short, as the event loop serves others only between them.
_PAGE = select(audit).where(audit.c.seq > bindparam("after")).order_by(audit.c.seq).limit(250)


@dataclass(frozen=True)
class Verification:
    entries: int
    """How many were found sound."""
    bad_entry: int | None = None
    problem: str = ""


def entries(tx: Tx, after: int = -(2**62)) -> Iterator[dict[str, Any]]:
    while page := tx.rows(_PAGE, after=after):
        yield from page
        after = page[-1]["seq"]


def verify(tx: Tx, checkpoints: Sequence[dict[str, Any]] = ()) -> Verification:
    """Check the whole chain. `checkpoints` are claims whose signatures the caller has checked."""
    pinned = [(claims["seq"], claims["hash"]) for claims in checkpoints]
    seq = 0
    head = GENESIS
    for entry in entries(tx):
        if entry["seq"] != seq + 1:
            return Verification(seq, seq + 1, "it has been removed or renumbered")
        head = link(head, entry["seq"], entry["body"])
        if head != entry["hash"] or not _columns_match(entry):
            return Verification(seq, seq + 1, "it has been edited or moved")
        seq += 1
        if any(at == seq and digest != head for at, digest in pinned):
            return Verification(0, seq, "it differs from the checkpoint, so the log was rewritten at or before it")
    recorded = tx.row(select(audit_head)) or {"seq": seq + 1, "hash": None}
    last = max([recorded["seq"], *(at for at, _ in pinned)])
    if last > seq:
        return Verification(seq, seq + 1, f"the log has been cut off here; it reached at least entry {last}")
    if (recorded["seq"], recorded["hash"]) != (seq, head):
        return Verification(seq, seq, "it is not the entry that the gateway wrote last")
    return Verification(seq)


def checkpoint(tx: Tx, signer: Signer, issuer: str) -> str:
    """A signed statement of where the chain ends now, against which it can be verified later."""
    (head,) = tx.rows(select(audit_head.c.seq, audit_head.c.hash))
    return signer.sign(CHECKPOINT, {"iss": issuer, "iat": int(tx.now), **head})


def _columns_match(entry: dict[str, Any]) -> bool:
    """Searches use the columns, so they must say what the hashed body says."""
    try:
        body = parse_json(entry["body"])
        return bool((body["kind"], body["run"]) == (entry["kind"], entry["run_id"]))
    except (ValueError, KeyError, TypeError):
        return False


# Searching

SEARCH_SPAN = 50_000
_TIME = func.substr(audit.c.body, len('{"at":"') + 1, len("2030-01-31T09:00:00.000Z"))
_OUT_OF_ORDER = 300.0
"""Entries are in the order of their commits, from which their times may stray by a slow transaction or clock."""


@dataclass(frozen=True)
class SearchQuery:
    kind: str = ""
    """A whole kind, or its part before the dot."""
    run: str = ""
    person: Person | None = None
    """Entries that name them, by any of their accounts."""
    text: str = ""
    period: Period = ALL_TIME


@dataclass(frozen=True)
class SearchResult:
    entries: list[dict[str, Any]]
    older_than: int | None
    """Where to go on from, unless the start of the log was reached."""


def search(
    tx: Tx, query: SearchQuery, seen: ColumnElement[bool], *, most: int, before: int | None = None
) -> SearchResult:
    """Find entries, newest first. Only the run has an index, so one call looks through `SEARCH_SPAN` entries."""
    start, end = query.period
    first = 1 if start is None else _first_since(tx, start - _OUT_OF_ORDER)
    before = min(before or 2**62, _last_seq(tx) + 1 if end is None else _first_since(tx, end + _OUT_OF_ORDER))
    floor = first if query.run else max(first, before - SEARCH_SPAN)
    wanted = [audit.c.seq < before, audit.c.seq >= floor, *written_in(query.period)]
    if query.run:
        wanted.append(audit.c.run_id == query.run)
    if query.kind:
        wanted.append((audit.c.kind == query.kind) | audit.c.kind.startswith(f"{query.kind}.", autoescape=True))
    if query.person:
        names = {query.person.key, query.person.name, *query.person.accounts}
        wanted.append(or_(*(audit.c.body.icontains(dump_json(name), autoescape=True) for name in names)))
    if query.text:
        wanted.append(audit.c.body.icontains(dump_json(query.text)[1:-1], autoescape=True))
    rows = tx.rows(select(audit).where(*wanted, seen).order_by(audit.c.seq.desc()).limit(most + 1))
    if len(rows) > most:
        return SearchResult(rows[:most], rows[most - 1]["seq"])
    return SearchResult(rows, floor if floor > first else None)


def written_in(period: Period) -> list[ColumnElement[bool]]:
    since = [] if period.start is None else [iso(period.start) <= _TIME]
    return since if period.end is None else [*since, iso(period.end) > _TIME]


def _first_since(tx: Tx, moment: float) -> int:
    """The `seq` at which the log reaches this time, found by halving, as times have no index."""

    def time_of(seq: int) -> str:
        return str(tx.execute(select(_TIME).where(audit.c.seq >= seq).order_by(audit.c.seq).limit(1)).scalar())

    return bisect_left(range(1, _last_seq(tx) + 1), iso(moment), key=time_of) + 1


def last_of_gateway(tx: Tx, kind: str) -> dict[str, Any] | None:
    """The latest recent entry of this kind that is about no one team."""
    return next(iter(search(tx, SearchQuery(kind), ~_goes_on_with(_BEFORE_TEAM), most=1).entries), None)


def recent_kinds(tx: Tx, seen: ColumnElement[bool], besides: Collection[str]) -> set[str]:
    """Leaving out the common kinds spares looking up the team of nearly every entry."""
    recent = audit.c.seq > _last_seq(tx) - SEARCH_SPAN
    return set(tx.execute(select(audit.c.kind).where(recent, audit.c.kind.not_in(besides), seen).distinct()).scalars())


def _last_seq(tx: Tx) -> int:
    return tx.execute(select(func.max(audit.c.seq))).scalar() or 0


# Limiting

_WINDOW = 60.0
_MOST_SOURCES = 200


class Throttle:
    """Keeps refused traffic from filling the disk: a few entries a minute for each source, and a count of the rest."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._began_at = 0.0
        self._seen: dict[str, int] = {}
        self._left_out = 0

    def admit(self, source: str, now: float) -> int | None:
        """None to leave this one out; else how many were left out since the last that was admitted."""
        if not 0 <= now - self._began_at < _WINDOW:
            self._began_at = now
            self._seen = {}
        seen = self._seen.get(source, 0)
        if seen >= self._per_minute or (not seen and len(self._seen) >= _MOST_SOURCES):
            self._left_out += 1
            return None
        self._seen[source] = seen + 1
        left_out = self._left_out
        self._left_out = 0
        return left_out
