"""Replicas share one Slack app, and do not take each other for another program."""

from nodgate_bot.platforms.slack.connection_count import ConnectionCount
from tests.scenarios.replicas.conftest import on_postgres
from tests.scenarios.slack.test_socket_mode import over_socket
from tests.support.rig import eventually

pytestmark = on_postgres


async def test_a_replica_is_no_second_program(fleet, monkeypatch):
    counted = []
    note = ConnectionCount.note

    async def watched(count, total, own):
        await note(count, total, own)
        counted.append((total, count.is_shared))

    monkeypatch.setattr(ConnectionCount, "note", watched)
    config = over_socket(fleet)
    await fleet.add(**config)
    await fleet.add(**config)

    await eventually(lambda: len(counted) == 2)

    assert counted == [(1, False), (2, False)]
