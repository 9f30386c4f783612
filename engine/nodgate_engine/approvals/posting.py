"""The job that brings one copy of a card up to date with our record."""

from collections.abc import Mapping, Sequence

import structlog

from nodgate_engine.approvals import chat_switch, deliveries, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.keys import SigningKey
from nodgate_engine.lookups import platform_of
from nodgate_engine.ports import Channel, Copy
from nodgate_engine.store import Store, Tx, queue
from nodgate_engine.store.queue import Job
from nodgate_engine.store.worker import backoff

_log = structlog.get_logger()

_MOST_TRIES_ONCE_CLOSED = 50


def load(tx: Tx, rules: Rules, job: Job) -> tuple[Delivery, Request, Rules]:
    delivery = deliveries.load(tx, job.subject)
    if delivery is None:
        raise LookupError(f"there is no delivery {job.subject}")
    request = requests.load(tx, delivery.request_id)
    return delivery, request, chat_switch.in_force(tx, rules) if request.state == "pending" else rules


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
