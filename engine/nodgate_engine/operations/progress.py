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

_WITH_PLANS = _OF_RUN.add_columns(operations.c.plan, operations.c.outcome)


class Progress(NamedTuple):
    step: str
    state: State
    tries: dict[str, Any]
    """Its `Tries`, as they are stored."""

    @property
    def is_in_doubt(self) -> bool:
        """It may have been applied. One that waits to be resent is no exception."""
        return self.state in IN_DOUBT or (self.state in ("pending", "skipped") and bool(self.tries.get("in_doubt")))


class Outline(NamedTuple):
    """What a list says of an operation. Its seal is not checked, so nothing may rest on it."""

    id: str
    progress: Progress
    is_write: bool
    is_undo: bool
    method: str
    where: str
    problem: str | None


def outlines(tx: Tx, run_id: str) -> list[Outline]:
    """Oldest first."""
    return [_outline(row) for row in tx.rows(_WITH_PLANS, run_id=run_id)]


def _outline(row: dict[str, Any]) -> Outline:
    plan = row["plan"]
    return Outline(
        id=row["id"],
        progress=Progress(row["step"], row["state"], row["tries"]),
        is_write=plan["is_write"],
        is_undo=bool(plan.get("undoes")),
        method=plan["call"]["method"],
        where=plan["call"]["where"],
        problem=(row["outcome"].get("error") or {}).get("message"),
    )


def of_run(tx: Tx, run_id: str) -> dict[str, Progress]:
    """By operation, oldest first."""
    return {row["id"]: Progress(row["step"], row["state"], row["tries"]) for row in tx.rows(_OF_RUN, run_id=run_id)}
