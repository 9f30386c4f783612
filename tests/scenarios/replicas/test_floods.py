"""Replicas count a caller's cards together."""

import asyncio

from tests.scenarios.floods.kit import PAYMENT, folded_cards, limit, stop_the_clock
from tests.scenarios.replicas.conftest import on_postgres


@on_postgres
async def test_simultaneous_requests_on_two_replicas_fold_exactly(fleet):
    stop_the_clock(fleet)
    fleet.write_workflows(test=PAYMENT)
    config = limit(5) | {"policies": {"default": {"notify": ["slack:C0OPS", "slack:U0ANN"]}}}
    replicas = [await fleet.add(**config), await fleet.add()]

    async def start(replica):
        headers = {"Authorization": f"Bearer {fleet.key('agent')}"}
        async with fleet.http.post(
            f"{replica.url}/api/workflows/workflow/test/run", json={"inputs": {}}, headers=headers
        ) as reply:
            assert reply.status == 200

    await asyncio.gather(*(start(replica) for replica in replicas * 12))
    await fleet.pass_time(3)

    for place in ("C0OPS", "U0ANN"):
        (card,) = folded_cards(fleet, place)
        assert "19 more requests wait" in card.visible_text
        assert len(fleet.slack.messages(place)) == 6
