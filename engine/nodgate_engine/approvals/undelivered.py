"""Copies of cards that a platform has refused, or has not taken yet."""

from dataclasses import dataclass

from sqlalchemy import select, text, union

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.approvals.deliveries import CARD_JOB, Delivery
from nodgate_engine.approvals.requests import Actor, Request
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.store import Tx, queue, tables

_COPY, _WORK = tables.deliveries.c, tables.work.c
# Each half has an index; a search of every copy for a problem would not.
_IDS = union(
    select(_COPY.id).where(text("state = 'failed'")),
    select(_COPY.id).where(
        _COPY.id.in_(select(_WORK.subject).where(_WORK.kind == CARD_JOB)), _COPY.problem.is_not(None)
    ),
).subquery()


@dataclass(frozen=True)
class Undelivered:
    delivery: Delivery
    request: Request
    retrying: bool


def newest(tx: Tx, *, skip: int, most: int) -> list[Undelivered]:
    ids = tx.execute(select(_IDS.c.id).order_by(_IDS.c.id.desc()).offset(skip).limit(most)).scalars().all()
    queued = set(tx.execute(select(_WORK.subject).where(_WORK.kind == CARD_JOB, _WORK.subject.in_(ids))).scalars())
    copies = filter(None, (deliveries.load(tx, each) for each in ids))
    return [Undelivered(copy, requests.load(tx, copy.request_id), copy.id in queued) for copy in copies]


def try_again(tx: Tx, actor: Actor, delivery_id: str) -> None:
    copy = deliveries.load(tx, delivery_id)
    if copy is None:
        raise NotFound(f"there is no card {delivery_id}")
    if copy.problem is None:
        raise Conflict("this card has been delivered in the meantime")
    queue.enqueue(tx, CARD_JOB, copy.id, lane=copy.address)
    run_id = requests.load(tx, copy.request_id).run_id
    tx.audit("card.retried", run_id, actor=actor, request=copy.request_id, to=copy.address)
