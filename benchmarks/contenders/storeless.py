"""The peers' front over a dictionary. It survives nothing, and shows what the HTTP exchanges alone allow."""

import sys

from benchmarks import bolt_front
from benchmarks.bolt_front import Front
from benchmarks.contender import Contender, Site


def _prepare(site: Site) -> list[str]:
    return ["-m", __name__, *bolt_front.arguments(site)]


CONTENDERS = [Contender("No store at all", _prepare, bolt_front.OUTCOME, (), "ceiling")]


class _Runs:
    def __init__(self, front: Front) -> None:
        self._front = front
        self._drafts: dict[str, str] = {}
        self._sent: set[str] = set()

    async def start(self, run_id: str, draft: str) -> None:
        self._drafts[run_id] = draft
        await self._front.post_card(run_id, draft)

    async def approve(self, run_id: str, approver: str, card: str) -> None:
        draft = self._drafts.pop(run_id)
        await self._front.write(draft, approver)
        self._sent.add(run_id)
        await self._front.redraw_card(card, draft, approver)

    async def is_complete(self, run_id: str) -> bool:
        return run_id in self._sent


async def _serve(*front_arguments: str) -> None:
    async with Front(*front_arguments) as front:
        await front.serve(_Runs(front))


if __name__ == "__main__":
    bolt_front.run(_serve(*sys.argv[1:]))
