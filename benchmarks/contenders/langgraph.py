"""LangGraph with `interrupt` and its async SQLite checkpointer, in the smallest graph that does the job.

`sync` durability commits the decision before the write, as nodgate does. `exit` is the mode that its docs advise for
speed: it commits only when the graph stops, so a crash can forget a write that was sent.
"""

import sys
from functools import partial
from typing import TypedDict, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Durability, interrupt

from benchmarks import bolt_front
from benchmarks.bolt_front import Front
from benchmarks.contender import Contender, Site

_PACKAGES = ("langgraph", "langgraph-checkpoint-sqlite")


def _prepare(durability: str, site: Site) -> list[str]:
    return ["-m", __name__, durability, *bolt_front.arguments(site)]


CONTENDERS = [
    Contender(f"LangGraph, SQLite, `{mode}`", partial(_prepare, mode), bolt_front.OUTCOME, _PACKAGES)
    for mode in ("sync", "exit")
]


class _Report(TypedDict, total=False):
    draft: str
    approver: str
    sent: bool


class _Runs:
    def __init__(self, front: Front, saver: AsyncSqliteSaver, durability: Durability) -> None:
        self._front = front
        self._durability = durability
        builder = StateGraph(_Report).add_sequence([("review", self._review), ("publish", self._publish)])
        self._graph = builder.add_edge(START, "review").add_edge("publish", END).compile(checkpointer=saver)

    async def _review(self, state: _Report) -> _Report:
        return {"approver": interrupt(state["draft"])}

    async def _publish(self, state: _Report) -> _Report:
        await self._front.write(state["draft"], state["approver"])
        return {"sent": True}

    async def start(self, run_id: str, draft: str) -> None:
        await self._graph.ainvoke(_Report(draft=draft), _thread(run_id), durability=self._durability)
        # Posted from a node, the card could be tapped before the interrupt is saved.
        await self._front.post_card(run_id, draft)

    async def approve(self, run_id: str, approver: str, card: str) -> None:
        state = await self._graph.ainvoke(Command(resume=approver), _thread(run_id), durability=self._durability)
        await self._front.redraw_card(card, state["draft"], approver)

    async def is_complete(self, run_id: str) -> bool:
        snapshot = await self._graph.aget_state(_thread(run_id))
        return not snapshot.next and bool(snapshot.values.get("sent"))


def _thread(run_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": run_id}}


async def _serve(durability: str, *front_arguments: str) -> None:
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver, Front(*front_arguments) as front:
        await saver.setup()  # which turns on WAL
        await saver.conn.execute("PRAGMA synchronous=FULL")
        await front.serve(_Runs(front, saver, cast(Durability, durability)))


if __name__ == "__main__":
    bolt_front.run(_serve(*sys.argv[1:]))
