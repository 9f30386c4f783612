"""Which cards the Feishu simulator refuses, and with which sub-code."""

import re

import pytest

from nodgate_bot.sandbox.feishu import FeishuSimulator, cards
from nodgate_bot.sandbox.feishu.tenant import FeishuError
from tests.contracts.simulators.feishu_kit import NOTE, REQUEST, button, card, div, form, plain

RULE = {"tag": "hr"}
PIPE_TABLE = "|a|\n|-|\n|1|\n\n"
OPTION = {"text": plain("A"), "value": "a"}


def table(columns=1, rows=({"c0": "x"},), **more):
    return {"tag": "table", "columns": [{"name": f"c{n}"} for n in range(columns)], "rows": list(rows), **more}


def panel(*elements, depth=1):
    inner = [panel(*elements, depth=depth - 1)] if depth > 1 else list(elements)
    return {"tag": "collapsible_panel", "header": {"title": plain("Details")}, "elements": inner}


def marked(content):
    return card({"tag": "markdown", "content": content})


def titled(**header):
    return card(header={"title": plain("T"), **header})


def behaving(**behavior):
    return card(button(behaviors=[behavior]))


ACCEPTED = {
    "the contract's example": REQUEST,
    "200 elements": card(*[RULE] * 200),
    "five tables of 50 columns": card(*[table(50, page_size=10)] * 5),
    "four pipe tables": marked(PIPE_TABLE * 4),
    "five containers deep": card(panel(depth=5)),
    "the longest input": card(form(NOTE | {"max_length": 1000, "placeholder": plain("字" * 100)})),
    "the longest element id": card(RULE | {"element_id": "a" * 20}),
    "a tag in the app's own value": behaving(type="callback", value={"tag": "note"}),
    "a submit button in a panel": card({"tag": "form", "name": "f", "elements": [panel(*form()["elements"])]}),
}

REFUSED = {
    "no schema": ({"body": {"elements": []}}, 200621, "missing property schema"),
    "schema 1.0": (card(schema="1.0"), 200621, "card.schema"),
    "not an object": ([], 200621, "at card"),
    "1.0's elements": (card(elements=[]), 200621, "unknown property elements"),
    "unknown in config": (card(config={"wide_screen_mode": True}), 200621, "unknown property wide_screen_mode"),
    "unknown in a text": (card({"tag": "div", "text": plain("x") | {"emoji": True}}), 200621, "unknown property emoji"),
    "1.0's value on a button": (card(button(value={})), 200621, "unknown property value"),
    "a name with our own mark": (card({"tag": "markdown", "content!": "x"}), 200621, "unknown property content!"),
    "action": (card({"tag": "action", "actions": []}), 200861, "action"),
    "note": (card(panel({"tag": "note", "elements": []})), 200861, "note"),
    "unknown tag": (card({"tag": "section"}), 200621, "tag section"),
    "unshared": (card(config={"update_multi": False}), 200621, "update_multi"),
    "a null": (card(div(None)), 200621, "text.content"),
    "a bare title": (card(header={"title": "T"}), 200621, "header.title"),
    "unknown colour": (titled(template="pink"), 200621, "header.template"),
    "four header tags": (titled(text_tag_list=[{"tag": "text_tag", "text": plain("x")}] * 4), 11310, "tags"),
    "201 elements": (card(*[RULE] * 201), 11310, "element exceeds"),
    "201 with their texts": (card(RULE, *[div("x")] * 100), 11310, "element exceeds"),
    "six containers deep": (card(panel(depth=6)), 11310, "nested"),
    "repeated element id": (card(*[RULE | {"element_id": "a"}] * 2), 200621, "duplicate element_id"),
    "element id from a digit": (card(RULE | {"element_id": "1a"}), 200621, "element_id"),
    "long element id": (card(RULE | {"element_id": "a" * 21}), 200621, "element_id"),
    "form in a form": (card(form(form(name="inner"))), 200621, "tag form"),
    "form in a panel": (card(panel(form())), 200621, "tag form"),
    "table in a form": (card(form(table())), 200621, "tag table"),
    "no submit": (card(form() | {"elements": [NOTE]}), 200621, "no submit"),
    "submit with no form": (card(button(form_action_type="submit")), 200621, "outside a form"),
    "unnamed form": (card({"tag": "form", "elements": form()["elements"]}), 200621, "missing property name"),
    "unnamed control": (card(form({"tag": "input"})), 200530, "no name"),
    "unnamed button": (card(form(button())), 200530, "no name"),
    "name twice in a form": (card(form(NOTE, NOTE)), 200621, "duplicate name: note"),
    "name in two forms": (card(form(), form(name="other")), 200621, "duplicate name: approve"),
    "max_length 1001": (card(NOTE | {"max_length": 1001}), 200621, "max_length"),
    "max_length 0": (card(NOTE | {"max_length": 0}), 200621, "max_length"),
    "max_length true": (card(NOTE | {"max_length": True}), 200621, "max_length"),
    "long default": (card(NOTE | {"default_value": "x" * 11}), 200621, "default_value"),
    "long placeholder": (card(NOTE | {"placeholder": plain("x" * 101)}), 200621, "too long"),
    "long label": (card(button("x" * 101)), 200621, "too long"),
    "number input": (card(NOTE | {"input_type": "number"}), 200621, "input_type"),
    "blank date picker": (card({"tag": "date_picker"}), 200621, "placeholder"),
    "option twice": (card({"tag": "select_static", "options": [OPTION] * 2}), 200621, "duplicate option"),
    "value as a string": (behaving(type="callback", value="x"), 200621, "behaviors.value"),
    "unknown behavior": (behaving(type="run"), 200621, "behaviors"),
    "link with no scheme": (behaving(type="open_url", default_url="/inbox"), 200621, "default_url"),
    "image not issued": (card({"tag": "img", "img_key": "img_v3_1", "alt": plain("")}), 200570, "image"),
    "unknown person": (card({"tag": "person", "user_id": "ou_nobody"}), 100290, "user"),
    "unknown person pinged": (marked("<at id=ou_nobody></at>"), 100290, "user"),
    "URL as an image": (marked("![chart](https://a.example/chart.png)"), 200570, "image"),
    "five pipe tables": (marked(PIPE_TABLE * 5), 11310, "table number"),
    "six tables": (card(*[table()] * 6), 11310, "table number"),
    "51 columns": (card(table(51)), 11310, "columns"),
    "column twice": (card(table() | {"columns": [{"name": "c0"}] * 2}), 200621, "duplicate column"),
    "page of 11": (card(table(page_size=11)), 200621, "page_size"),
    "row as a list": (card(table(rows=[["x"]])), 200914, "rows"),
    "cell with no column": (card(table(rows=[{"c1": "x"}])), 200915, "column"),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_card_at_the_limit_is_accepted(name):
    assert cards.checked(FeishuSimulator(), ACCEPTED[name]) == ACCEPTED[name]


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_card_is_refused_with_its_sub_code(name):
    bad, sub_code, said = REFUSED[name]
    with pytest.raises(FeishuError, match=f"ErrCode: {sub_code};.*{re.escape(said)}") as refusal:
        cards.checked(FeishuSimulator(), bad)
    assert refusal.value.code == 230099


async def test_a_closed_panel_hides_its_text_until_it_is_opened(feishu_app):
    message = await feishu_app.post(card(div("Shown"), panel(div("Folded")), header={"title": plain("Title")}))
    assert message.visible_text == "Title\nShown\nDetails"
    assert message.text == "Title\nShown\nDetails\nFolded"


async def test_a_message_records_whom_it_pings_and_where_it_links(feishu_app):
    message = await feishu_app.post(marked("<at id=ou_ann></at> **see** [this](https://a.example)"))
    assert (message.pinged, message.hyperlinks) == (["ou_ann"], [("this", "https://a.example")])
    assert message.shown == "see this"


async def test_pinging_everyone_fails_where_the_group_forbids_it(feishu, feishu_app):
    feishu.chats["oc_ops"].allows_at_all = False
    assert (await feishu_app.send(marked("<at id=all></at>")))["code"] == 230018
    assert (await feishu_app.post(card(div("<at id=all></at>")))).pinged == []
