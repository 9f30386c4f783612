"""How far each of a run's operations has got. A loop has thousands, and their plans are slow to read."""

from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from nodgate_engine.operations.records import IN_DOUBT, State
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import operations

_OF_RUN = (
    select(operations.c.id, operations.c.step, operations.c.state, operations.c.tries)
    .where(operations.c.run_id == bindparam("run_id"))
    .order_by(operations.c.created_at, operations.c.id)
)


class Progress(NamedTuple):
    step: str
    state: State
    tries: dict[str, Any]
    """Its `Tries`, as they are stored."""

    @property
    def is_in_doubt(self) -> bool:
        """It may have been applied. One that waits to be resent is no exception."""
        return self.state in IN_DOUBT or (self.state in ("pending", "skipped") and bool(self.tries.get("in_doubt")))


def of_run(tx: Tx, run_id: str) -> dict[str, Progress]:
    """By operation, oldest first."""
    return {row["id"]: Progress(row["step"], row["state"], row["tries"]) for row in tx.rows(_OF_RUN, run_id=run_id)}
