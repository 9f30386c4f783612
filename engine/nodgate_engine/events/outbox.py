"""Events wait here from the transaction that made them until their receiver has taken them."""

from collections.abc import Mapping
from typing import Any

import structlog
from sqlalchemy import bindparam, delete, insert, select

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import TryLater
from nodgate_engine.events.payloads import Event
from nodgate_engine.ports import Receiver
from nodgate_engine.store import Store, Tx, queue, seals
from nodgate_engine.store.queue import Job
from nodgate_engine.store.tables import outbox
from nodgate_engine.store.worker import backoff
from nodgate_engine.values import new_id

_log = structlog.get_logger()

EVENT_JOB = "event"
_GIVE_UP_AFTER = 72 * 3600.0
_LONGEST_WAIT = 600.0

_ADD = insert(outbox)
_LOAD = select(outbox).where(outbox.c.id == bindparam("id"))
_REMOVE = delete(outbox).where(outbox.c.id == bindparam("id"))


def publish(tx: Tx, rules: Rules, receivers: Mapping[str, Receiver]) -> None:
    """Call last in a transaction. Every move is audited, so its entries are all the news that there is."""
    for entry in tx.entries:
        interested = {name: each for name, each in receivers.items() if entry.kind in each.types}
        if not interested:
            continue
        event = Event(tx, rules, entry)
        for name, receiver in interested.items():
            if (receiver.policies is None or event.policies.intersection(receiver.policies)) and event.body:
                event_id = new_id("evt")
                row = {"id": event_id, "receiver": name, "type": entry.kind, "run_id": entry.run_id, "body": event.body}
                tx.execute(_ADD, **row, created_at=tx.now, seal=seal_row(tx, row))
                queue.enqueue(tx, EVENT_JOB, event_id, lane=f"{EVENT_JOB}:{name}")


def load(tx: Tx, job: Job) -> dict[str, Any]:
    (row,) = tx.rows(_LOAD, id=job.subject)
    return row | {"altered": not seals.covers(tx, row["seal"], _digest(row))}


def seal_row(tx: Tx, row: dict[str, Any]) -> str:
    return seals.make(tx, _digest(row))


def _digest(row: dict[str, Any]) -> str:
    return seals.digest("event", row["id"], row["receiver"], row["body"])


async def deliver(store: Store, receivers: Mapping[str, Receiver], job: Job, event: dict[str, Any]) -> None:
    if event["altered"]:  # its receiver would take our signature for the gateway's word
        await store.write(lambda tx: _abandon(tx, job, event, "it was altered in the database"))
        return
    try:
        if event["receiver"] not in receivers:  # another replica may know it, or the edit may be undone
            raise TryLater("it is no longer under `receivers`")
        await receivers[event["receiver"]].send(job.subject, event["body"])
    except TryLater as error:
        problem = str(error)
        _log.warning("event.not_delivered", receiver=event["receiver"], id=job.subject, problem=problem)
        await store.write(lambda tx: _failed(tx, job, event, problem))
    else:
        await store.write(lambda tx: _forget(tx, job))


def _failed(tx: Tx, job: Job, event: dict[str, Any], problem: str) -> None:
    if tx.now < event["created_at"] + _GIVE_UP_AFTER:
        queue.release(tx, job, tx.now + backoff(job.attempts, _LONGEST_WAIT))
    else:
        _abandon(tx, job, event, problem)


def _abandon(tx: Tx, job: Job, event: dict[str, Any], problem: str) -> None:
    _forget(tx, job)
    names = {"event": job.subject, "type": event["type"], "receiver": event["receiver"]}
    tx.audit("event.abandoned", event["run_id"], **names, tries=job.attempts, problem=problem)


def _forget(tx: Tx, job: Job) -> None:
    queue.finish(tx, job)
    tx.execute(_REMOVE, id=job.subject)
