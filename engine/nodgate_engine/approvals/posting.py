"""The job that brings one copy of a card up to date with our record."""

from collections.abc import Mapping, Sequence
from typing import Any

import structlog
from sqlalchemy import select

from nodgate_engine.approvals import chat_state, deliveries, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import NotYet, TryLater, Undeliverable
from nodgate_engine.keys import SigningKey
from nodgate_engine.lookups import platform_of
from nodgate_engine.ports import Channel, Copy
from nodgate_engine.store import Store, Tx, queue, tables
from nodgate_engine.store.queue import Job
from nodgate_engine.store.transaction import one_of
from nodgate_engine.store.worker import backoff

_log = structlog.get_logger()

_MOST_TRIES_ONCE_CLOSED = 50
_OWN = [column for column in tables.deliveries.c if column.name != "request_id"]
_WITH_REQUEST = select(tables.requests, *(column.label(f"delivery_{column.name}") for column in _OWN)).join_from(
    tables.deliveries, tables.requests, tables.deliveries.c.request_id == tables.requests.c.id
)
_LOAD = {
    on_postgres: _WITH_REQUEST.where(one_of(tables.deliveries.c.id, "ids", on_postgres))
    for on_postgres in (False, True)
}


def load(tx: Tx, rules: Rules, jobs: Sequence[Job]) -> list[tuple[Delivery, Request, Rules]]:
    """In one statement, as the claim holds these jobs' rows, which a tap may be waiting to update."""
    ids = [job.subject for job in jobs]
    rows = {row["delivery_id"]: row for row in tx.rows(_LOAD[tx.on_postgres], ids=tx.listed(ids))}
    if any(row["state"] == "pending" for row in rows.values()):
        rules = chat_state.in_force(tx, rules)
    return [(_delivery(rows[each]), requests.from_row(tx, rows[each]), rules) for each in ids]


def take(tx: Tx, rules: Rules, job: Job) -> tuple[Delivery, Request, Rules]:
    delivery: Delivery = tx.saved[job.subject]
    request = requests.latest(tx, delivery.request_id)
    return delivery, request, chat_state.in_force(tx, rules) if request.state == "pending" else rules


def _delivery(row: dict[str, Any]) -> Delivery:
    return Delivery(request_id=row["id"], **{column.name: row[f"delivery_{column.name}"] for column in _OWN})


async def post(
    store: Store,
    channels: Mapping[str, Channel],
    keys: Sequence[SigningKey],
    job: Job,
    loaded: tuple[Delivery, Request, Rules],
) -> None:
    before, request, rules = loaded
    delivery = before.model_copy(update={"memo": dict(before.memo)})
    card = deliveries.draw(rules, keys, request, delivery, store.clock())
    copy = Copy(delivery.id, delivery.address, delivery.created_at, delivery.memo, retried=job.attempts > 1)
    wait = None
    try:
        if platform_of(delivery.address) not in channels:
            raise Undeliverable(f"`{platform_of(delivery.address)}` is not in the configuration")
        due = card.settled or delivery.purpose != "result"
        if due and await channels[platform_of(delivery.address)].show(card, copy):
            delivery.state, delivery.problem = "posted", None
    except NotYet as early:
        wait = early.after
    except TryLater as busy:
        delivery.problem = str(busy)
        if request.state == "pending" or busy.after or job.attempts < _MOST_TRIES_ONCE_CLOSED:
            wait = busy.after or backoff(job.attempts)
        else:
            delivery.state = "failed"
    except Undeliverable as refusal:
        delivery.state, delivery.problem = "failed", str(refusal)
    if delivery.problem:
        _log.warning("card.not_delivered", run=request.run_id, to=delivery.address, problem=delivery.problem)

    def record(tx: Tx) -> None:
        if wait is None:
            queue.finish(tx, job)
        else:
            queue.release(tx, job, tx.now + wait)
        if delivery != before:
            deliveries.save(tx, delivery)
        if delivery.state != before.state:
            details = {"request": request.id, "to": delivery.address, "problem": delivery.problem}
            tx.audit(f"card.{delivery.state}", request.run_id, **details)

    await store.write(record)
