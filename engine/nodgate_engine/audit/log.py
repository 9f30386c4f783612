"""Reads the hash-chained log back: verifying it, and signing checkpoints of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, select

from nodgate_engine.audit.signing import Signer
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit, audit_head
from nodgate_engine.store.transaction import GENESIS, link
from nodgate_engine.values import parse_json

CHECKPOINT = "nodgate-checkpoint+jwt"
# Pages are short, as the event loop serves others only between them.
_PAGE = select(audit).where(audit.c.seq > bindparam("after")).order_by(audit.c.seq).limit(250)


@dataclass(frozen=True)
class Finding:
    entries: int
    """How many were found sound."""
    bad_entry: int | None = None
    problem: str = ""


def entries(tx: Tx, after: int = -(2**62)) -> Iterator[dict[str, Any]]:
    while page := tx.rows(_PAGE, after=after):
        yield from page
        after = page[-1]["seq"]


def verify(tx: Tx, checkpoints: Sequence[dict[str, Any]] = ()) -> Finding:
    """`checkpoints` are claims whose signatures the caller has checked."""
    pinned = [(claims["seq"], claims["hash"]) for claims in checkpoints]
    seq, head = 0, GENESIS
    for entry in entries(tx):
        if entry["seq"] != seq + 1:
            return Finding(seq, seq + 1, "it has been removed or renumbered")
        head = link(head, entry["seq"], entry["body"])
        if head != entry["hash"] or not _columns_match(entry):
            return Finding(seq, seq + 1, "it has been edited or moved")
        seq += 1
        if any(at == seq and digest != head for at, digest in pinned):
            return Finding(0, seq, "it differs from the checkpoint, so the log was rewritten at or before it")
    recorded = tx.row(select(audit_head)) or {"seq": seq + 1, "hash": None}
    if (last := max([recorded["seq"], *(at for at, _ in pinned)])) > seq:
        return Finding(seq, seq + 1, f"the log has been cut off here; it reached at least entry {last}")
    if (recorded["seq"], recorded["hash"]) != (seq, head):
        return Finding(seq, seq, "it is not the entry that the gateway wrote last")
    return Finding(seq)


def checkpoint(tx: Tx, signer: Signer, issuer: str) -> str:
    (head,) = tx.rows(select(audit_head.c.seq, audit_head.c.hash))
    return signer.sign(CHECKPOINT, {"iss": issuer, "iat": int(tx.now), **head})


def _columns_match(entry: dict[str, Any]) -> bool:
    """Searches use the columns, so they must say what the hashed body says."""
    try:
        body = parse_json(entry["body"])
        return bool((body["kind"], body["run"]) == (entry["kind"], entry["run_id"]))
    except (ValueError, KeyError, TypeError):
        return False
