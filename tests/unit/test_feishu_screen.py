"""What the demo and `preview` make of a Feishu card."""

import json
import time

from nodgate_bot.sandbox.feishu import Message, Upload, screen
from nodgate_bot.sandbox.feishu.tenant import Tenant
from nodgate_bot.sandbox.server import ChatFiles


def card(name, *elements):
    return Message(name, "oc_ops", "oc_ops", "interactive", {"body": {"elements": list(elements)}}, 0)


def markdown(content):
    return {"tag": "markdown", "content": content}


def drawn(*messages):
    tenant = Tenant(time.time, rate_limits=False)
    tenant.add_user("ou_ann", "Ann")
    tenant.sent |= {each.message_id: each for each in messages}
    return screen.messages(tenant, messages, ChatFiles("files"))


def test_a_live_tag_shows_whom_it_mentions_and_an_escaped_one_stays_text():
    (message,) = drawn(card("om_1", markdown("<at id=ou_ann></at>&#60;at id=all&#62;")))

    (paragraph,) = message["card"]["body"]["elements"][0]["nodes"]
    shown = [(each["type"], each["text"]) for each in paragraph["children"][0]["children"] if each["text"]]
    assert shown == [("mention", "@Ann"), ("text", "<at id=all>")]


def test_a_reply_goes_with_its_card_only_if_nothing_came_between():
    def reply(name):
        return Message(name, "oc_ops", "oc_ops", "file", {}, 0, parent_id="om_1", file=Upload(name, b"1,2"))

    first, _, late = drawn(card("om_1", markdown("Refund?")), reply("a.csv"), card("om_2"), reply("b.csv"))

    assert [each["file"]["name"] for each in first["replies"]] == ["a.csv"]
    assert (late["file"]["name"], late["quote"]) == ("b.csv", "Refund?")


def test_a_terminal_gets_the_words_in_view_and_leaves_the_card_as_it_was():
    panel = {"tag": "collapsible_panel", "elements": [markdown("folded")]}
    box = {"tag": "input", "placeholder": {"tag": "plain_text", "content": "Optional"}}
    message = card("om_1", markdown("**Sales** &#42; 2"), panel, box)
    before = json.dumps(message.card)

    assert screen.text_of(message) == "Sales * 2"
    assert json.dumps(message.card) == before
