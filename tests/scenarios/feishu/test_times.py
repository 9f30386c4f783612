"""Asking for a time on a card."""

from tests.scenarios.chat.kit import gate
from tests.scenarios.feishu.card_kit import ask, controls, press, shown
from tests.support.rig import output_of


async def test_a_time_is_picked_in_the_reader_s_zone_and_one_that_is_set_stays_exact(lite):
    fields = {
        "at": {"type": "string", "format": "time", "title": "At"},
        "back": {"type": "string", "format": "date-time", "title": "Back"},
        "spare": {"type": "string", "format": "date-time", "title": "Spare"},
        "opens": {"type": "string", "format": "time", "title": "Opens", "default": "01:00:30Z"},
    }
    run, card = await ask(lite, gate(fields))
    tags = [controls(card)[label]["tag"] for label in ("At", "Back", "Opens")]
    assert tags == ["picker_time", "picker_datetime", "input"]
    assert shown(card).count("With a time zone") == 1

    await press(lite, "ann", card, "approve", {"At": "14:30 +0800", "Back": "2027-01-06 18:00 -0330"})

    assert output_of(await lite.settled(run), "review")["response"] == {
        "approved": True,
        "at": "14:30:00+08:00",
        "back": "2027-01-06T18:00:00-03:30",
        "opens": "01:00:30Z",
    }
