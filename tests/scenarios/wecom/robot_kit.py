"""A gateway that has a robot and no callback, and people who wait for its answers."""

from tests.scenarios.chat.kit import policy
from tests.support.rig import eventually

GROUP = "wrOps_A-1"
IN_GROUP = policy(notify=[f"wecom-chat:{GROUP}"])
IN_PERSON = policy(approvers=["lina"], notify=["wecom:approvers"])


async def start(rig, source=None, *, wecom=None, robot=None, **config):
    simulated = rig.wecom.robot
    simulated.meet("LiNa")
    simulated.meet(group=GROUP)
    own = {"bot_id": simulated.bot_id, "secret": simulated.secret, "url": simulated.url} | (robot or {})
    section = {"token": None, "encoding_aes_key": None, "robot": own} if wecom is None else wecom | {"robot": own}
    await rig.start(source, wecom=section, **config)
    if not section.get("token", True):
        rig.wecom.callback_url = None
    return await state(rig)


async def ask(rig, source=None, *, chat=GROUP, inputs=None, **config):
    """The run, and its card in that chat."""
    assert await start(rig, source, **(IN_GROUP if chat == GROUP else IN_PERSON) | config) == "ok"
    run = await rig.run("test" if source else "report", **inputs or {})
    await rig.settle()
    return run, rig.wecom.robot.cards(chat)[0]


async def tap(rig, userid, card, index=0, **options):
    """What that person then sees on the card."""
    click = await rig.wecom.robot.tap(userid, card, index, **options)
    await rig.wecom.until(lambda: click.answered)
    return card.seen_by(userid).visible_text


async def answered(rig, chat, deed):
    """The robot's next message in that chat."""
    before = len(rig.wecom.robot.messages(chat))
    await deed
    return (await rig.wecom.until(lambda: rig.wecom.robot.messages(chat)[before:]))[0]


async def state(rig):
    return (await rig.call("GET", "/readyz", key=None)).body["wecom_robot"]


async def becomes(rig, wanted, *, leaping=0):
    """Waits for that state, while the clock leaps by so many seconds at every look."""

    async def reached():
        if await state(rig) == wanted:
            return True
        rig.clock.ahead += leaping
        return False

    await eventually(reached)
