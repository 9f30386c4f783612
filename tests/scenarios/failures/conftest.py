import pytest

from nodgate_bot.sandbox.shop import Shop


@pytest.fixture
async def shop():
    async with Shop() as shop:
        yield shop
