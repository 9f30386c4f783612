"""WeCom gives a token to any address, and refuses the rest to one that is not on its list."""

from tests.scenarios.chat.kit import ask


async def test_readiness_shows_a_refused_address_until_it_is_trusted(lite):
    async def state():
        return (await lite.parts.platforms["wecom"].states())["wecom"]

    for method in ("message/send", "user/get"):
        lite.wecom.faults.add(method, "error", 100, code=60020)
    await ask(lite)
    assert "60020" in await state()

    lite.wecom.faults.clear()

    assert await state() == "ok"
