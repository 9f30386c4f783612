"""Budgets are exact, however many ask at once and on whichever replica."""

import asyncio
from collections import Counter

from tests.scenarios.amounts.kit import daily, paying, refund, used
from tests.scenarios.replicas.conftest import on_postgres

pytestmark = on_postgres


async def call(fleet, replica, method, path, body=None, key="agent"):
    headers = {"Authorization": f"Bearer {fleet.key(key)}"}
    async with fleet.http.request(method, replica.url + path, json=body, headers=headers) as reply:
        return reply.status, await reply.json(content_type=None)


async def ask(fleet, replica, cents):
    return await call(fleet, replica, "POST", "/api/approvals", {"title": "Refund?", "action": refund(cents)})


async def test_200_simultaneous_requests_on_two_replicas_never_overspend(fleet):
    policies = paying(budget=daily(6), mode="auto", auto_budget={"count": 25, "per": "1d"}, notify=[])
    replicas = [await fleet.add(policies=policies), await fleet.add()]

    answers = await asyncio.gather(*(ask(fleet, replicas[number % 2], 0.1) for number in range(200)))

    outcomes = Counter(body["status"] if status == 201 else status for status, body in answers)
    assert (outcomes, await used(fleet)) == ({"approved": 25, "pending": 35, 403: 140}, 6)


async def test_old_approvals_that_are_claimed_at_once_never_overspend(fleet):
    replicas = [await fleet.add(policies=paying(budget={"amount": 10, "per": "1h"}, mode="auto", notify=[]))]
    replicas.append(await fleet.add())
    approvals = []
    for _ in range(3):
        approvals += [(await ask(fleet, replicas[0], 1))[1] for _ in range(10)]
        fleet.clock.ahead += 3601

    claims = (
        call(fleet, replicas[number % 2], "POST", f"/api/approvals/{each['id']}/claim", {"action": each["action"]})
        for number, each in enumerate(approvals)
    )
    statuses = Counter(status for status, _ in await asyncio.gather(*claims))

    assert (statuses, await used(fleet)) == ({200: 10, 409: 20}, 10)


async def test_decisions_that_race_with_new_requests_keep_the_total_true(fleet):
    replicas = [await fleet.add(policies=paying(budget=daily(60), notify=[])), await fleet.add()]

    async def one(number):
        here, there = replicas[number % 2], replicas[1 - number % 2]
        status, approval = await ask(fleet, here, 1)
        if status == 403:
            return 0
        run = f"/api/workflows/executions/{approval['executionId']}"
        match number % 4:
            case 0:
                await call(fleet, there, "POST", f"{run}/resume", {"input": {"approved": True}}, key="bob")
                claim = f"/api/approvals/{approval['id']}/claim"
                assert (await call(fleet, here, "POST", claim, {"action": approval["action"]}))[0] == 200
                return 1
            case 1:
                status, _ = await call(fleet, there, "POST", f"{run}/amend", {"inputs": {"cents": 2}})
                return {200: 2, 403: 1}[status]
            case 2:
                status, _ = await call(fleet, there, "POST", f"{run}/resume", {"input": {"approved": False}}, key="bob")
            case _:
                status, _ = await call(fleet, there, "POST", f"{run}/cancel")
        assert status == 200
        return 0

    kept = await asyncio.gather(*map(one, range(80)))

    assert 0 < sum(kept) == await used(fleet) <= 60
