"""What a row of the inbox or the history says."""

import html
import re

import pytest

from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import QUIET, REFUND, asked, started_by, with_expenses
from tests.scenarios.revisions.kit import amend, request_changes, sent_back

MARKDOWN = "# 月报\n\n共**12,480件**，see `this`.\n\n```\nalter table\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"


def gists(page):
    return [html.unescape(each) for each in re.findall(r'<span class="gist">(.*?)</span>', page.text, re.DOTALL)]


async def ask_directly(rig, title, name, message="", **arguments):
    body = {"title": title, "message": message, "action": {"name": name, "arguments": arguments}}
    answer = await rig.call("POST", "/api/approvals", body)
    assert answer.status < 300, answer.body
    await rig.settle()


@pytest.mark.parametrize("more", ["", "word " * 2000], ids=["short", "long"])
async def test_an_excerpt_has_the_words_without_their_markdown(lite, more):
    await lite.start(REFUND, policies=QUIET)
    request = await asked(lite, why=MARKDOWN + more)
    await ask_directly(lite, "Publish?", "publish", draft=MARKDOWN + more)
    bob = await signed_in(lite, "bob")

    shown = gists(await bob.get())
    await lite.answer(request["run"], "bob")
    shown += gists(await bob.get("/history"))

    assert ["月报 共12,480件，see this. alter table" in each for each in shown] == [True] * 3
    assert re.findall(r'[#*`{}"]|--', "".join(shown)) == []


async def test_a_command_keeps_its_marks_beside_a_long_plan(lite):
    await lite.start(REFUND, policies=QUIET)
    plan = "```\n" + "drop it\n" * 1000 + "```"
    await ask_directly(lite, "Clean up?", "exec", plan, command="rm **a** `b`", folder="/srv", host="db1")

    (gist,) = gists(await (await signed_in(lite, "bob")).get())

    assert (gist.startswith("drop it"), "Command: rm **a** `b`" in gist) == (True, True)


async def test_a_revised_request_says_so_in_the_inbox(lite):
    run = await sent_back(lite, policies=QUIET)
    await lite.run()
    await amend(lite, run, draft="Sales rose 5%.")
    await lite.settle()

    assert (await (await signed_in(lite, "bob")).get()).words.count("Revised") == 1


async def test_a_starter_with_something_to_revise_is_not_told_that_nothing_waits(lite):
    await with_expenses(lite, policies=QUIET)
    cat = await signed_in(lite, "cat")
    run = await started_by(cat)
    await lite.settle()
    await request_changes(lite, run)

    words = (await cat.get()).words

    assert ("has requested changes" in words, "Nothing is waiting" in words) == (True, False)


@pytest.mark.parametrize(
    ("title", "name", "in_chinese"),
    [
        ("Run reimburse?", "reimburse", "是否执行 reimburse？"),
        ("Run make on db1?", "exec", "是否在 db1 上执行 make？"),
        ("Run away?", "reimburse", "Run away?"),
    ],
)
async def test_only_a_default_title_is_put_into_the_readers_language(lite, title, name, in_chinese):
    await lite.start(REFUND, policies=QUIET)
    await ask_directly(lite, title, name)

    assert in_chinese in (await (await signed_in(lite, "bob")).get("?lang=zh")).words
