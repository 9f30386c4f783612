"""What a card calls someone who is not under `people`."""

from tests.scenarios.chat.kit import policy
from tests.scenarios.people.kit import add_finance
from tests.support.flows import GATED_WRITE


async def test_a_chinese_card_names_an_unlisted_voter_s_platform_in_chinese(lite):
    lite.feishu.add_user("ou_fang", "王芳", departments=["od-finance"])
    add_finance(lite)
    lite.write_config(**lite.feishu_config())
    await lite.start(GATED_WRITE, **policy(approvers=["feishu-department:od-finance"], notify=["feishu:approvers"]))
    run = await lite.run()
    card = await lite.feishu_card("ou_fang")

    await lite.feishu.tap("ou_fang", card)
    await lite.settled(run)
    await lite.settle()

    assert "“王芳” (飞书) 已同意" in card.shown
