"""Nobody can approve what they cannot see."""

import sys

import pytest
import regex

from nodgate_bot.cli.output import printable
from nodgate_bot.platforms.text import restored, visible
from tests.scenarios.chat.kit import DRAFTS, ask, gate, numbered_words, policy
from tests.support.flows import GATE, flow

CHANNEL_ONLY = policy(notify=["slack:C0OPS"])
HIDDEN = "\u00ad\u2028\u3164\U000e0100\u034f\u115f\u180e\u200a\u200c\u200d\u2800\ufe0f\uffa0\ufff9\ue000\r"


def tags(text):
    return "".join(chr(0xE0000 + ord(each)) for each in text) + "\U000e007f"


def spelt(text):
    return "".join(f"‹U+{ord(each):04X}›" for each in text)


def test_every_character_that_unicode_calls_ignorable_is_spelt_out():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    ignorable = regex.findall(r"\p{Default_Ignorable_Code_Point}", everything)
    assert len(ignorable) > 4000
    for each in (*ignorable, *HIDDEN):
        assert visible(f"a{each}1{each}b") == f"a{spelt(each)}1{spelt(each)}b"


def test_the_command_line_spells_them_out_too():
    assert printable("a\u00adb\u2028c\u3164d\U000e0100e") == "a‹U+00AD›b‹U+2028›c‹U+3164›d‹U+E0100›e"


@pytest.mark.parametrize(
    "honest",
    [
        "👩🏽‍🚀 🏳️‍🌈 ❤️‍🔥 ☺︎ 1️⃣ 🇨🇳 🏴" + tags("gbsct"),
        "می\u200cخواهم نامه\u200cای ۱۲ \u0600١",
        "क्\u200dष क्\u200cष ශ්\u200dරී র\u200d্য",
        "ภาษา\u200bไทย ᠮᠣᠩᠭ\u180bᠣᠯ",
        "葛\U000e0100城\u3000周报 한글",
        "10\u00a0000\u202f€ e\u0301\tend\r\nnext ⠓⠊\u2800⠽",
    ],
)
def test_honest_emoji_and_scripts_stay_readable(honest):
    assert visible(honest) == honest


@pytest.mark.parametrize(
    ("shown", "hidden"),
    [
        ("🏴", tags("hello")),
        ("❤\ufe0f", "\ufe0f\ufe0e"),
        ("👩\u200d", "\u200d"),
        ("葛\U000e0100", "\U000e0101"),
        ("می\u200c", "\u200d\u200c"),
    ],
)
def test_an_honest_use_cannot_carry_a_message(shown, hidden):
    assert visible(shown + hidden) == shown + spelt(hidden)


async def test_a_slack_form_shows_hidden_characters_and_gives_them_back(lite):
    source = gate(editable=["memo"], inputs={"memo": {"type": "string"}})
    run = await ask(lite, source, inputs={"memo": "a\u00adb"}, **CHANNEL_ONLY)
    await lite.slack.tap("U0ANN", await lite.slack_card(), "edit")
    assert "a‹U+00AD›b" in lite.slack.modal("U0ANN").visible_text

    await lite.slack.submit("U0ANN", {"memo": "a‹U+00AD›c"})
    await lite.answer(run)

    assert "a\u00adc" in lite.other.writes[0].body.decode()
    assert restored("‹U+00AD›!", "‹U+00AD›\u00ad") == "‹U+00AD›!"


@pytest.mark.parametrize("padding", ["Sales rose. " * 60, "\n" * 12])
async def test_the_end_of_a_long_text_is_read_without_unfolding_it(lite, padding):
    await ask(lite, inputs={"draft": f"Fine.{padding}Also wire the lot."})
    card, (*above, phone) = await lite.slack_card(), lite.wecom.inbox("LiNa")

    assert card.visible_text.count("Also wire the lot.") == 1
    assert phone.buttons
    assert "".join(each.visible_text for each in (*above, phone)).count("Also wire the lot.") == 1


async def test_evidence_of_many_lines_goes_above_a_wecom_card(lite):
    await ask(lite, flow(GATE.replace("Go ahead?", '"Go?\\n{{ inputs.x }}"')), inputs={"x": "a\n" * 30 + "z"})
    assert [bool(each.buttons) for each in lite.wecom.inbox("LiNa")] == [False, True]


@pytest.mark.parametrize(("times", "held"), [(4000, "chat.postMessage"), (15_000, "files.completeUploadExternal")])
async def test_a_cut_slack_card_has_no_buttons_until_the_last_of_its_text_has_arrived(lite, times, held):
    if held == "chat.postMessage":
        lite.slack.faults.add(held, "hold", 2).release()
    hold = lite.slack.faults.add(held, "hold")
    await lite.start(**CHANNEL_ONLY)
    await lite.run("report", draft=" ".join(numbered_words(times)))
    await lite.slack.until(lambda: hold.hits, timeout=20)
    card = await lite.slack_card()

    assert not card.buttons
    assert "decide" not in [block["block_id"] for version in card.edits for block in version.blocks]
    hold.release()
    await lite.settle()
    assert "approve" in card.buttons


async def test_a_department_is_told_of_a_cut_card_and_each_member_fetches_it_whole(lite):
    lite.wecom.add_user("Cat", "cat", departments=(3,))
    draft = DRAFTS["chinese"] * 30
    await ask(lite, inputs={"draft": draft}, **policy(approvers=["wecom-department:3"], notify=["wecom:approvers"]))
    assert [(each.buttons, "待办" in each.visible_text) for each in lite.wecom.inbox("Cat")] == [([], True)]

    await lite.wecom.say("Cat", "approvals 1")

    assert (await lite.wecom_card("Cat")).buttons
    assert draft in lite.wecom.inbox("Cat")[1].visible_text


@pytest.mark.parametrize("fault", ["lose-reply", "drop"])
async def test_a_part_of_a_thread_whose_reply_is_lost_arrives_once(lite, fault):
    lite.slack.faults.add("chat.postMessage", "hold", 2).release()
    lite.slack.faults.add("chat.postMessage", fault)
    await ask(lite, inputs={"draft": DRAFTS["chinese"] * 2500}, **CHANNEL_ONLY)
    await lite.pass_time(5)
    card = await lite.slack_card()

    assert [reply.metadata["event_payload"]["index"] for reply in card.replies] == [0, 1, 2]
    assert "approve" in card.buttons
