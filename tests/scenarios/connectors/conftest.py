import time

import pytest

from nodgate_bot.config import load_config
from nodgate_bot.connectors import ConnectorRegistry
from nodgate_bot.outbound import new_session
from nodgate_engine.passages import FORMATS_VALUES


@pytest.fixture
async def send(lite):
    """Prepares one call through the real connectors and sends its parts. `x` is a caller's value."""
    async with new_session() as session:

        async def send(x=None, *, via="other", timeout=10, **params):
            connectors = ConnectorRegistry(load_config(lite.write_config()), session, time.time)
            call = connectors.prepare(via, "http", {"method": "POST"} | params, {"x": x, FORMATS_VALUES: True})
            key = None if call.method == "GET" else "op_1"
            return [await connectors.send(call, part, key, timeout, None) for part in range(len(call.bodies))][-1]

        yield send
