"""Reports to Feishu, as the app and through a group's custom bot."""

import json
import struct

import pytest

from nodgate_engine.operations import records as operations
from tests.scenarios.chat_send import kit
from tests.scenarios.chat_send.kit import FILES, GATE, approve, published, send, upload
from tests.scenarios.failures.kit import crash, give, obeyed, open_cases, rested, the_case
from tests.support.files import CSV, PNG, REPORT

CHAT = "feishu:oc_ops"
BOT = "connector:bot"
SECRET = "the-custom-bots-signing-secret"
BAD_CARD = 230099


async def start(rig, *steps):
    """Cards and alerts go to Slack, so whatever is in Feishu is the report."""
    bot = {"type": "feishu-webhook", "url": rig.feishu.webhook_url(secret=SECRET), "secret": SECRET}
    config = rig.feishu_config(http=True) | {"people": {"eve": {"feishu": "ou_eve"}}, "connectors": {"bot": bot}}
    await kit.start(rig, GATE, *steps, **config)


async def ask(rig, to=CHAT, draft="Pears rose.", **params):
    await start(rig, send(to, **params))
    return await rig.run(draft=draft)


def in_chat(rig):
    return rig.feishu.messages("oc_ops")


async def stored(rig, run):
    found = await rig.engine.store.read(lambda tx: operations.of_run(tx, run))
    return "".join(each.model_dump_json() for each in found)


async def test_a_chat_gets_the_report_its_files_and_then_its_mentions(lite):
    await start(lite, send(CHAT, files=FILES, mention=["all", "eve"]))
    files = {"chart": await upload(lite, "chart.png", PNG), "table": await upload(lite, "产量%22.csv", CSV)}

    assert (await published(lite, await lite.run(draft=REPORT, **files)))["outcome"] == "succeeded"

    report, chart, table, mention = in_chat(lite)
    assert "Pears | 9.0 | +12%" in report.text
    assert (chart.msg_type, chart.file.content) == ("image", PNG)
    assert (table.msg_type, table.file.name, table.file.content) == ("file", '产量".csv', CSV)
    assert [each.pinged for each in (report, mention)] == [[], ["all", "ou_eve"]]


async def test_a_person_gets_a_long_report_as_its_opening_and_a_file(lite):
    await published(lite, await ask(lite, "feishu:ou_lina", "# Weekly\n\n" + "周报 " * 15_000))

    opening, whole = lite.feishu.messages("ou_lina")
    assert "Weekly" in opening.text
    assert whole.file.content.decode().count("周报") == 15_000


async def test_an_image_of_too_many_pixels_goes_as_a_file(lite):
    await start(lite, send(CHAT, files=FILES))
    wide = PNG[:16] + struct.pack(">I", 12_001) + PNG[20:]

    await published(lite, await lite.run(chart=await upload(lite, "wide.png", wide)))

    assert (in_chat(lite)[-1].msg_type, in_chat(lite)[-1].file.content) == ("file", wide)


@pytest.mark.parametrize(
    ("to", "params", "problem"),
    [(BOT, {"files": FILES}, "custom bot has no upload"), ("feishu:ou_eve", {"mention": ["all"]}, "direct message")],
)
async def test_what_a_place_cannot_take_is_refused_before_anyone_is_asked(lite, to, params, problem):
    await start(lite, send("{{ inputs.other.to }}", **params))

    ended = await rested(lite, await lite.run(other={"to": to}, table=await upload(lite, "a.csv", CSV)))

    assert problem in ended["error"]["message"]
    assert lite.slack.messages("C0OPS") == []


async def test_a_refusal_gives_its_fix(lite):
    lite.feishu.chats["oc_ops"].has_bot = False

    assert "add the bot to the group" in (await published(lite, await ask(lite)))["error"]["message"]


async def test_a_stale_token_is_renewed(lite):
    run = await ask(lite)
    await lite.parts.platforms["feishu"].api.token()
    lite.feishu.tokens.clear()

    assert (await published(lite, run))["outcome"] == "succeeded"


async def test_a_token_that_a_refusal_quotes_is_not_stored(lite, monkeypatch):
    run = await ask(lite)
    token = await lite.parts.platforms["feishu"].api.token()
    monkeypatch.setattr(lite.feishu, "scopes", set())
    refuse = lite.feishu.require_scope
    monkeypatch.setattr(lite.feishu, "require_scope", lambda scope: refuse(f"{scope} for {token}"))

    assert "im:message:send_as_bot for" in (await published(lite, run))["error"]["message"]
    assert token not in await stored(lite, run)


async def test_a_card_that_is_refused_goes_as_plain_text(lite):
    lite.feishu.faults.add("send", "error", code=BAD_CARD)

    await published(lite, await ask(lite, draft=REPORT))

    (message,) = in_chat(lite)
    assert [each["tag"] for each in message.card["body"]["elements"]] == ["div"]
    assert "Pears | 9.0 | +12%" in message.text


async def test_a_mention_that_is_refused_is_not_called_sent(lite):
    lite.feishu.faults.add("send", "hold").release()
    lite.feishu.faults.add("send", "error", code=BAD_CARD)

    ended = await published(lite, await ask(lite, mention=["all"]))

    assert "mention everyone" in ended["error"]["message"]
    assert len(in_chat(lite)) == 1


# A lost answer


@pytest.mark.parametrize(
    "fault", [{"kind": "lose-reply"}, {"kind": "drop"}, {"kind": "error", "code": 230049, "applied": True}]
)
async def test_a_lost_answer_is_tried_again_and_makes_one_message(lite, fault):
    run = await ask(lite)
    lite.feishu.faults.add("send", times=2, **fault)

    assert (await published(lite, run))["outcome"] == "succeeded"
    assert (len(lite.feishu.calls_to("send")), len(in_chat(lite))) == (3, 1)


async def test_a_crash_while_sending_makes_one_message(rig):
    run = await ask(rig)
    sending = rig.feishu.faults.add("send", "hold")
    await approve(rig, run)
    await sending.reached()

    await crash(rig)

    assert (await rested(rig, run))["outcome"] == "succeeded"
    assert len(in_chat(rig)) == 1


async def test_two_reports_with_the_same_words_are_two_messages(lite):
    await start(lite, send(CHAT), send(CHAT, step={"name": "again"}))
    await published(lite, await lite.run())

    assert len(in_chat(lite)) == 2


async def test_a_retry_that_falls_past_the_hour_is_unknown_and_is_not_sent(lite):
    run = await ask(lite, step={"on-failure": {"retry": {"max-attempts": 3, "delay": "30s"}}})
    lite.feishu.faults.add("send", "lose-reply")
    await approve(lite, run)
    await lite.settle()

    await lite.pass_time(3600)

    case = await the_case(lite)
    assert await kit.shown_states(lite, run) == {CHAT: "unknown"}
    assert (await give(lite, case, "retry")).status == 400  # without the operator's word that it is not there
    assert len(lite.feishu.calls_to("send")) == 1


async def test_answers_that_stay_lost_end_as_unknown_with_one_message(lite):
    run = await ask(lite)
    lite.feishu.faults.add("send", "lose-reply", None)
    await approve(lite, run)

    await the_case(lite)

    assert await kit.shown_states(lite, run) == {CHAT: "unknown"}
    assert len(in_chat(lite)) == 1


# A custom bot


async def test_a_custom_bot_gets_a_report_signed_when_it_is_sent(lite):
    run = await ask(lite, BOT, REPORT, mention=["eve"])
    await lite.pass_time(2 * 3600)

    assert (await published(lite, run))["outcome"] == "succeeded"

    assert [each.pinged for each in lite.feishu.group()] == [[], ["ou_eve"]]
    kept = (
        await stored(lite, run) + json.dumps(await lite.execution(run)) + lite.slack.messages("C0OPS")[0].visible_text
    )
    signatures = [call.arguments["sign"] for call in lite.feishu.calls_to("webhook")]
    assert [each for each in (SECRET, *signatures, lite.feishu.webhook_url().rpartition("/")[2]) if each in kept] == []


async def test_a_custom_bot_gets_a_long_report_in_parts_inside_its_rate(lite):
    lite.feishu.rate_limits = True

    await published(lite, await ask(lite, BOT, "周报 " * 20_000))

    assert len(lite.feishu.calls_to("webhook")) == len(lite.feishu.group()) > 5
    assert sum(each.text.count("周报") for each in lite.feishu.group()) == 20_000


async def test_a_lost_answer_from_a_custom_bot_goes_to_an_operator(lite):
    run = await ask(lite, BOT)
    lite.feishu.faults.add("webhook", "lose-reply")
    await approve(lite, run)

    case = await the_case(lite)
    assert await kit.shown_states(lite, run) == {BOT: "unknown"}

    await obeyed(lite, case, "resolve", outcome="succeeded", evidence="it is in the group")
    assert (len(lite.feishu.group()), await open_cases(lite)) == (1, [])
