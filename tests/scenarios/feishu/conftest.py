"""The simulator and our client, with no gateway around them."""

from types import SimpleNamespace

import pytest

from nodgate_bot.outbound import new_session
from nodgate_bot.platforms.feishu.client import FeishuClient
from nodgate_bot.platforms.feishu.settings import FeishuSettings


@pytest.fixture
async def app(lite):
    feishu = lite.feishu
    settings = FeishuSettings(**lite.feishu_config()["feishu"])
    async with new_session() as session:
        api = FeishuClient(settings, session, lite.clock)
        yield SimpleNamespace(feishu=feishu, settings=settings, session=session, clock=lite.clock, api=api)
