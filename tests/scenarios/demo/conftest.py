from functools import partial

import pytest

from nodgate_bot.app import serving
from nodgate_bot.sandbox.demo.site import published
from nodgate_bot.sandbox.demo.stage import staged
from tests.support.rig import Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def stage(monkeypatch, clock):
    monkeypatch.setattr("nodgate_bot.app.serving", partial(serving, clock=clock))
    async with staged() as stage:
        yield stage


@pytest.fixture
async def url(stage):
    async with published(stage, 0) as url:
        yield url
