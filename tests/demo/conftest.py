import pytest

from nodgate_bot import logs
from nodgate_bot.sandbox.demo.site import published
from nodgate_bot.sandbox.demo.stage import staged


@pytest.fixture
async def stage(monkeypatch):
    monkeypatch.setattr(logs, "configure", lambda *_: None)  # it would outlive this test's captured stderr
    async with staged() as stage:
        yield stage


@pytest.fixture
async def url(stage):
    async with published(stage, 0) as url:
        yield url
