"""A note on WeCom takes three callbacks, and each may reach another replica."""

from tests.scenarios.replicas.conftest import on_postgres
from tests.scenarios.wecom.phones import Phone

pytestmark = on_postgres


async def test_a_note_is_begun_typed_and_sent_on_different_replicas(fleet):
    phone = Phone(fleet, "app")
    await fleet.add()
    first = fleet.url
    run = await fleet.run("report")
    await phone.answer_to(phone.tap(await fleet.wecom_card("LiNa"), "添加备注…"))

    await fleet.add()
    draft = await phone.type("已核对")
    fleet.point_at(first)
    await phone.tap(draft, "同意")

    await fleet.finished(run)
    assert fleet.wecom.group()[0].content.endswith("lina: 已核对")
