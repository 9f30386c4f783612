"""DBOS on PostgreSQL: one async workflow that waits in `recv`, with a step for each call that leaves the process.

It is started directly, as a queue would add polling, and woken by LISTEN/NOTIFY. Nothing is traced or exported.
"""

import sys

from dbos import DBOS, DBOSConfig, SetWorkflowID

from benchmarks import bolt_front
from benchmarks.bolt_front import Front
from benchmarks.contender import Contender, Site

_A_DAY = 86_400


def _prepare(site: Site) -> list[str]:
    assert site.postgres_url
    return ["-m", __name__, site.postgres_url, *bolt_front.arguments(site)]


CONTENDERS = [Contender("DBOS, PostgreSQL", _prepare, bolt_front.OUTCOME, ("dbos", "psycopg"), on_postgres=True)]


class _Runs:
    def __init__(self, front: Front) -> None:
        @DBOS.step()
        async def post_card(run_id: str, draft: str) -> None:
            await front.post_card(run_id, draft)

        @DBOS.step()
        async def write(draft: str, approver: str) -> None:
            await front.write(draft, approver)

        @DBOS.step()
        async def redraw_card(card: str, draft: str, approver: str) -> None:
            await front.redraw_card(card, draft, approver)

        @DBOS.workflow()
        async def report(run_id: str, draft: str) -> None:
            await post_card(run_id, draft)
            approver, card = await DBOS.recv_async(timeout_seconds=_A_DAY)
            await write(draft, approver)
            await redraw_card(card, draft, approver)

        self._report = report

    async def start(self, run_id: str, draft: str) -> None:
        with SetWorkflowID(run_id):
            await DBOS.start_workflow_async(self._report, run_id, draft)

    async def approve(self, run_id: str, approver: str, card: str) -> None:
        await DBOS.send_async(run_id, (approver, card))

    async def is_complete(self, run_id: str) -> bool:
        status = await DBOS.get_workflow_status_async(run_id)
        return status is not None and status.status == "SUCCESS"


async def _serve(postgres_url: str, *front_arguments: str) -> None:
    config = DBOSConfig(
        name="benchmark",
        application_version="1",
        system_database_url=postgres_url,
        sys_db_pool_size=20,
        db_engine_kwargs={"pool_pre_ping": False},  # saves a round trip for each transaction; nodgate sends none
        use_listen_notify=True,
        enable_otlp=False,
        log_level="WARNING",
    )
    DBOS(config=config)
    async with Front(*front_arguments) as front:
        runs = _Runs(front)
        DBOS.launch()
        await front.serve(runs)


if __name__ == "__main__":
    bolt_front.run(_serve(*sys.argv[1:]))
