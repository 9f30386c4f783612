"""Who had a part in a request other than a vote, so that a person's history is found by an index.

These rows grant nothing. Who may see a request is read from its sealed ballot.
"""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import insert

from nodgate_engine.people import Address
from nodgate_engine.store import Tx, tables

Part = Literal["requester", "reviewer"]
"""A reviewer has requested changes."""

_ADD = insert(tables.participants)


def add(tx: Tx, request_id: str, part: Part, people: Iterable[str]) -> None:
    keys = dict.fromkeys(each.casefold() if Address.parse(each) else each for each in people)  # as `Person.key` is
    rows = [{"request_id": request_id, "person": key, "part": part, "at": tx.now} for key in keys]
    tx.execute_many(_ADD, rows)
