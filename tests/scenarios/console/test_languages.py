"""The console speaks its visitor's language, refusals included."""

import pytest

from nodgate_bot.words import Words
from nodgate_engine.errors import Conflict
from nodgate_engine.people import Actor
from nodgate_engine.records import RequestRef
from tests.scenarios.chat.kit import gate
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.console.scene import set_scene

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


@pytest.mark.parametrize(
    ("accepted", "tag"),
    [("zh-TW", "zh-CN"), ("fr-CH, fr;q=0.9, ZH;q=0.8", "zh-CN"), ("en-GB,zh;q=0.5", "en"), ("fr", "en"), ("", "en")],
)
async def test_the_first_language_of_the_browser_that_has_a_catalogue_is_used(lite, accepted, tag):
    await lite.start()
    page = await anonymous(lite, {"Accept-Language": accepted}).get("/sign-in")
    assert f'<html lang="{tag}">' in page.text


async def test_a_chosen_language_outlasts_the_page_it_was_chosen_on(lite):
    await lite.start()
    browser = anonymous(lite, CHINESE)
    assert "English" in (await browser.get("/sign-in")).words
    await browser.get("/sign-in?lang=en")
    assert '<html lang="en">' in (await browser.get("/sign-in")).text


@pytest.mark.parametrize(
    ("headers", "sentence"), [({}, " is not under <code>people</code>;"), (CHINESE, " 不在 <code>people</code> 中；")]
)
async def test_a_refusal_is_translated_with_its_names_as_code(lite, headers, sentence):
    await lite.start()
    ann = await signed_in(lite, "ann", headers)
    page = await ann.post("/account/delegations/grant", days="1", delegate="nobody")
    assert (page.status, "`" in page.text) == (400, False)
    assert f"<code>nobody</code>{sentence}" in page.text


async def test_what_a_visitor_typed_stays_text_inside_a_refusal(lite):
    await lite.start()
    ann = await signed_in(lite, "ann", CHINESE)
    page = await ann.post("/account/delegations/grant", days="1", delegate="a`<b>`{x}\u202e")
    assert "<code>a`&lt;b&gt;`{x}‹U+202E›</code> 不在" in page.text


async def test_a_refused_command_is_explained_on_the_case_in_chinese(lite):
    scene = await set_scene(lite)
    ann = await signed_in(lite, "ann", CHINESE)
    version = (await lite.call("GET", f"/api/cases/{scene.case}", key="ann")).body["version"]
    path = f"/cases/{scene.case}/command"

    refused = await ann.post(path, command="reconcile", version=version)
    too_long = await ann.post(path, command="terminate", version=version, reason="x" * 2001)

    assert (refused.status, too_long.status) == (409, 400)
    assert "无法执行 <code>reconcile</code>：该步骤没有配置 <code>reconcile</code>" in refused.text
    assert "原因 最多只能填写 2,000 个字符。" in too_long.words


async def test_an_edit_that_leaves_nobody_to_approve_is_refused_in_the_readers_language(lite):
    source = gate(inputs={"memo": {"type": "string"}}, editable=["memo"])
    await lite.start(source, policies={"default": {"approvers": ["ann"]}})
    run = await lite.run(memo="rent")
    (request,) = (await lite.execution(run))["requests"]
    ann = lite.engine.principal(Actor.from_console("ann", "password"))

    with pytest.raises(Conflict) as refusal:
        await lite.engine.requests.edit(ann, RequestRef(run, request["id"]), {"memo": "deposit"})

    assert "审批人不足" in Words("zh", None).translate(refusal.value)
