"""What each kind of destination gets from `chat.send`."""

import asyncio
import re

import pytest

from tests.scenarios.chat_send import kit
from tests.scenarios.chat_send.kit import FILES, GATE, published, send, start, upload
from tests.scenarios.failures.kit import rested
from tests.support.files import CSV, PNG, REPORT
from tests.support.rig import output_of

GIF = b"GIF89a" + bytes(40)
CHAT = "wrOps_A-1"


def paragraphs(count, mark="word"):
    return "\n\n".join(f"{mark}{number:04} " + "and so on " * 20 for number in range(count))


async def test_a_reviewed_report_reaches_a_slack_channel_and_a_wecom_group(rig):
    run = await kit.ask_for_everything(rig)
    await rig.settle()
    assert (kit.in_slack(rig), kit.in_group(rig)) == ([], [])

    ended = await published(rig, run)

    assert ended["outcome"] == "succeeded"
    assert (kit.in_slack(rig), kit.in_group(rig)) == (kit.ALL_IN_SLACK, kit.ALL_IN_GROUP)
    first, second, mention = rig.slack.messages("C0ALL")
    assert {block["type"] for block in first.blocks} >= {"header", "rich_text", "table"}
    assert "Repair the east pump" in second.visible_text
    assert [reply.files[0].content for reply in first.replies] == [PNG, CSV]
    assert mention.pinged == ["<!channel>", "<@U0ANN>"]
    text, image, table, ping = rig.wecom.group()
    assert "**12%**" in text.content
    assert (image.media.content, table.media.filename, table.media.content) == (PNG, "产量.csv", CSV)
    assert (text.notified, ping.notified) == ([], ["Ann", "@all"])
    assert [each["status"] for each in ended["operations"]] == ["succeeded"] * 9
    assert output_of(ended, "publish")["destinations"] == [
        {"to": "slack:C0ALL", "status": "sent", "parts": 5, "sent": 5},
        {"to": "connector:group", "status": "sent", "parts": 4, "sent": 4},
    ]
    assert await kit.shown_states(rig, run) == dict.fromkeys(kit.BOTH, "succeeded")


async def test_the_card_has_one_action_for_each_destination(lite):
    run = await kit.ask_for_everything(lite)
    slack, group = (await kit.latest_request(lite, run)).intent.actions

    assert (slack.text, group.text) == (REPORT, REPORT)
    assert [file.name for file in slack.files] == ["chart.png", "产量.csv"]
    assert (slack.mentions, group.mentions) == (("all", "ann (U0ANN)"), ("all", "ann (Ann)"))
    assert [(each.destination.platform, each.destination.kind, each.destination.name) for each in (slack, group)] == [
        ("slack", "channel", "C0ALL"),
        ("wecom", "group", "group"),
    ]


async def test_a_slot_in_the_report_is_filled_after_the_approval(lite):
    await start(
        lite, GATE, send(markdown="{{ inputs.draft }}\n\nApproved by **{{ steps.review.output.respondedBy }}**")
    )
    run = await lite.run()
    assert "⟦approver⟧" in (await kit.latest_request(lite, run)).intent.actions[0].text

    assert (await published(lite, run))["outcome"] == "succeeded"
    assert "Approved by bob" in lite.slack.messages("C0ALL")[0].visible_text
    assert "Approved by **bob**" in lite.wecom.group()[0].content


async def test_people_and_departments_get_it_from_the_apps(lite):
    lite.wecom.add_user("Dan", "dan", departments=[7])
    await start(lite, GATE, send(["slack:U0CAT", "wecom:LiNa", "wecom-department:7"], files=FILES))
    run = await lite.run(chart=await upload(lite, "chart.png", PNG), table=await upload(lite, "t.csv", CSV))

    assert (await published(lite, run))["outcome"] == "succeeded"
    assert kit.in_slack(lite, "U0CAT") == ["text", "> chart.png", "> t.csv"]
    for member in ("LiNa", "Dan"):
        text, image, table = lite.wecom.inbox(member)
        assert (text.msgtype, image.msgtype, table.msgtype) == ("markdown", "image", "file")
        assert (image.media.content, table.media.content) == (PNG, CSV)


async def test_a_slack_webhook_gets_the_report_with_its_mention(lite):
    await start(lite, GATE, send("connector:hook", mention="bob"))
    await published(lite, await lite.run(draft=REPORT))

    assert [message.pinged for message in lite.slack.messages("C0HOOK")] == [[], [], ["<@U0BOB>"]]


async def test_the_robot_posts_in_its_group(rig):
    robot = rig.wecom.robot
    robot.meet(group=CHAT)
    settings = {"robot": {"bot_id": robot.bot_id, "secret": robot.secret, "url": robot.url}}
    await start(rig, GATE, send(f"wecom-chat:{CHAT}"), wecom=settings)

    assert (await published(rig, await rig.run(draft=REPORT)))["outcome"] == "succeeded"
    (message,) = robot.messages(CHAT)
    assert "Repair the east pump" in message.content


@pytest.mark.parametrize("image", [GIF, PNG + bytes(2 * 1024 * 1024)], ids=["a GIF", "over 2 MB"])
async def test_an_image_that_wecom_would_refuse_goes_as_a_file(lite, image):
    await start(lite, GATE, send(["connector:group", "wecom:LiNa"], files=FILES))
    await published(lite, await lite.run(chart=await upload(lite, "chart", image)))

    for _, sent in (lite.wecom.group(), lite.wecom.inbox("LiNa")):
        assert (sent.msgtype, sent.media.content) == ("file", image)


async def test_the_largest_image_that_a_group_takes_goes_as_an_image(lite):
    image = PNG.ljust(2 * 1024 * 1024, b"\0")
    await start(lite, GATE, send("connector:group", markdown="", files=FILES))
    await published(lite, await lite.run(chart=await upload(lite, "chart", image)))

    assert [(sent.msgtype, sent.media.content == image) for sent in lite.wecom.group()] == [("image", True)]


async def test_a_file_is_uploaded_when_it_is_sent_however_long_the_review_took(lite):
    await start(lite, GATE | {"timeout": "7d"}, send("connector:group", files=FILES))
    run = await lite.run(table=await upload(lite, "t.csv", CSV))
    await lite.pass_time(4 * 86400)

    await published(lite, run)
    assert lite.wecom.group()[-1].media.content == CSV


async def test_a_report_of_a_few_messages_loses_no_word(lite):
    await start(lite, GATE, send())
    await published(lite, await lite.run(draft=paragraphs(50)))

    assert kit.in_group(lite) == ["markdown_v2"] * 3
    in_slack = [each.blocks for each in lite.slack.messages("C0ALL")]
    for said in ([each.shown for each in lite.wecom.group()], in_slack):
        assert re.findall(r"word\d+", str(said)) == [f"word{number:04}" for number in range(50)]


async def test_a_long_report_goes_as_its_opening_with_the_whole_in_a_file(lite):
    await start(lite, GATE, send())
    await published(lite, await lite.run(draft="# Yields\n\n" + paragraphs(400)))

    assert kit.in_slack(lite) == ["text", "> report.txt"]
    (in_slack,) = lite.slack.messages("C0ALL")
    opening, file = lite.wecom.group()
    for said in (in_slack.visible_text, opening.shown):
        assert all(each in said for each in ("Yields", "word0000", "report.txt"))
    for whole in (in_slack.replies[0].files[0].content, file.media.content):
        assert all(f"word{number:04}".encode() in whole for number in range(400))


async def test_a_long_report_goes_in_messages_where_there_can_be_no_file(lite):
    await start(lite, GATE, send("connector:hook"))
    await published(lite, await lite.run(draft=paragraphs(400)))

    said = " ".join(each.visible_text for each in lite.slack.messages("C0HOOK"))
    assert all(f"word{number:04}" in said for number in range(400))


async def test_two_reports_to_one_group_are_not_shuffled_together(rig):
    await start(rig, send("connector:group"), connectors={"group": {"unapproved_writes": True}})
    held = rig.wecom.faults.add("webhook/send", "hold")
    runs = await asyncio.gather(*(rig.run(draft=paragraphs(50, mark)) for mark in ("pear", "plum")))
    await held.reached()
    held.release()
    for run in runs:
        await rested(rig, run)

    assert ["pear" in each.content for each in rig.wecom.group()] in (
        [True] * 3 + [False] * 3,
        [False] * 3 + [True] * 3,
    )


async def test_every_part_counts_towards_a_groups_rate_limit(lite):
    await start(lite, send("connector:group", mention="all"), connectors={"group": {"unapproved_writes": True}})
    for _ in range(11):
        await lite.run()
    await lite.settle()
    assert len(lite.wecom.group()) == 20

    await lite.pass_time(63)
    assert len(lite.wecom.group()) == len(lite.wecom.calls_to("webhook/send")) == 22


async def test_cards_and_reports_share_a_members_rate_limit(lite):
    """The app drops what is over the limit, and says nothing."""
    await start(lite, send("wecom:LiNa", markdown="Done."), policies={"default": {"notify": ["wecom:LiNa"]}})
    for _ in range(30):
        await lite.run()
    await lite.settle()
    await lite.run("report")
    await lite.settle()

    await lite.pass_time(63)
    assert len(lite.wecom.cards("LiNa")) == 1
