"""Suspending as the command line does, and holding back the jobs that follow."""

import pytest

from nodgate_bot.cli.offline import local_admin
from nodgate_engine.runs import withdrawals
from tests.scenarios.direct.kit import REFUND

RUN = "/api/workflows/workflow/test/run"


async def suspend(rig, kind, name, reason="it leaked"):
    return await rig.engine.suspensions.suspend(local_admin(), kind, name, reason)


async def reinstate(rig, kind, name):
    assert await rig.engine.suspensions.lift(local_admin(), kind, name, "")


async def ending(rig, run):
    execution = await rig.settled(run)
    return execution["outcome"], (execution["error"] or {}).get("type")


async def claim(rig, approval):
    return await rig.call("POST", f"/api/approvals/{approval}/claim", {"action": REFUND})


async def start(rig, key="agent"):
    return await rig.call("POST", RUN, {"inputs": {}}, key=key)


@pytest.fixture
def late_withdrawals(monkeypatch):
    """As when a run's job is still behind thousands of others."""
    monkeypatch.setattr(withdrawals, "queue_for", lambda tx, *which: None)
