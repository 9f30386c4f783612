"""What each write of an approved loop costs, in a short loop and a long one: `python -m benchmarks.loops`.

The figure is the gateway's CPU time from the approval until the card shows the outcome, divided by the writes.
It leaves out the PostgreSQL server's own time.
"""

import argparse
import asyncio
from dataclasses import replace

from benchmarks.contender import API_KEY, RUN_PATH, Contender, Site
from benchmarks.contenders.nodgate import ON_POSTGRES, ON_SQLITE, PERSONS_KEY
from benchmarks.server import running
from benchmarks.stage import Plan, Stage, staged

_CALLER = {"Authorization": f"Bearer {API_KEY}"}
_APPROVER = {"Authorization": f"Bearer {PERSONS_KEY}"}
_PATIENCE = 3600
_WORKFLOW = """
name: Loop
triggers:
  - type: manual
    inputs: {properties: {draft: {type: string}, customers: {type: array}}}
steps:
  - name: review
    type: waitForApproval
    with: {message: "{{ inputs.draft }}"}
  - name: each
    type: foreach
    foreach: "${{ inputs.customers }}"
    steps:
      - name: send
        type: http
        connector-id: receiver
        with:
          method: POST
          body: {text: "{{ inputs.draft }}", to: "${{ foreach.item }}"}
"""


async def cpu_per_write(stage: Stage, nodgate: Contender, items: int) -> float:
    """In seconds, on a new gateway with an empty database."""
    cycle = stage.outside.new_cycle(nodgate.outcome)
    customers = [{"id": number, "name": f"Customer {number}"} for number in range(items)]
    inputs = {"draft": f"Report {cycle.number}: for each customer", "customers": customers}
    async with stage.installed(_with_loop(nodgate)) as installed, running(installed) as server:
        start = f"{server.url}/api/workflows/workflow/loop/run"
        async with stage.session.post(start, json={"inputs": inputs}, headers=_CALLER) as response:
            run_id = (await response.json())["workflowExecutionId"]
        await asyncio.wait_for(cycle.card, _PATIENCE)

        before = server.cpu_seconds()
        resume = f"{server.url}{RUN_PATH}{run_id}/resume"
        async with stage.session.post(resume, json={"input": {"approved": True}}, headers=_APPROVER):
            await asyncio.wait_for(cycle.redrawn.wait(), _PATIENCE)
        if len(cycle.writes) != items:
            raise server.failure(f"a loop of {items} items wrote {len(cycle.writes)} times")
        return (server.cpu_seconds() - before) / items


def _with_loop(nodgate: Contender) -> Contender:
    def prepare(site: Site) -> list[str]:
        arguments = nodgate.prepare(site)
        (site.folder / "workflows" / "loop.yaml").write_text(_WORKFLOW)
        return arguments

    return replace(nodgate, prepare=prepare)


async def _main(sizes: list[int], postgres_url: str | None) -> None:
    async with staged(Plan(postgres=postgres_url)) as stage:
        for nodgate in [ON_SQLITE, ON_POSTGRES] if postgres_url else [ON_SQLITE]:
            for items in sizes:
                seconds = await cpu_per_write(stage, nodgate, items)
                print(f"{nodgate.name}, {items:,} items: {seconds * 1000:.1f} ms of CPU a write", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[200, 2000], help="the lengths of the loops")
    parser.add_argument("--postgres", metavar="URL", help="also measure in a scratch database on this server")
    given = parser.parse_args()
    asyncio.run(_main(given.items, given.postgres))
