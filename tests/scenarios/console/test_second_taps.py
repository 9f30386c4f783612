"""A form that arrives twice does its work once, and both answers lead to the same calm page."""

import asyncio

import pytest

from nodgate_bot.console.app import PAGES
from nodgate_engine.approvals import delegations
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.console.scene import REPORT, set_scene
from tests.scenarios.console.test_deciding import opened
from tests.scenarios.failures.kit import the_case
from tests.scenarios.revisions.kit import REVISABLE, amend
from tests.support.flows import GATE, flow, post, written

TWO = {"default": {"quorum": 2}}


async def twice(browser, path, fields=(), /, **more):
    """Send it twice at once and then once more, and return the page that all three lead to."""
    answers = [*await asyncio.gather(*(browser.post(path, fields, **more) for _ in range(2)))]
    answers.append(await browser.post(path, fields, **more))
    assert [(each.status, each.location) for each in answers] == [(303, answers[0].location)] * 3
    page = await browser.get(answers[0].location.removeprefix("/console"))
    assert 'class="notice bad"' not in page.text
    return page


@pytest.mark.parametrize(
    ("choice", "policies", "kind"),
    [
        ("approve", {}, "approved"),
        ("reject", {}, "rejected"),
        ("approve", TWO, "voted"),
        ("changes", {}, "changes_requested"),
    ],
)
async def test_an_answer_counts_once(rig, choice, policies, kind):
    await rig.start(REVISABLE, policies=policies)
    path, shown = await opened(rig, await rig.run())

    await twice(await signed_in(rig, "bob"), f"{path}/decide", shown | {"f.notes": "好"}, choice=choice)

    await rig.settle()
    assert len(await rig.audit(f"request.{kind}")) == 1
    assert written(rig) == (["/publish"] if kind == "approved" else [])


async def test_a_request_for_changes_that_was_already_answered_is_no_error(lite):
    await lite.start(REVISABLE)
    run, bob = await lite.run(), await signed_in(lite, "bob")
    path, shown = await opened(lite, run)
    await bob.post(f"{path}/decide", shown | {"f.notes": "Shorter"}, choice="changes")
    await amend(lite, run, draft="Up 4%.")

    await twice(bob, f"{path}/decide", shown | {"f.notes": "Shorter"}, choice="changes")

    assert "changesRequested" not in {name for name, value in (await lite.settled(run)).items() if value}


@pytest.mark.parametrize("other", [{"choice": "reject"}, {"f.notes": "second thoughts"}, {"fingerprint": "0"}])
async def test_a_different_answer_is_not_passed_off_as_recorded(lite, other):
    await lite.start(REPORT)
    path, shown = await opened(lite, await lite.run())
    bob, form = await signed_in(lite, "bob"), shown | {"choice": "approve"}
    await bob.post(f"{path}/decide", form)

    second = await bob.post(f"{path}/decide", form | other)

    assert (second.status, "You had already answered" in second.words) == (409, True)


async def test_an_edit_makes_one_new_version(rig):
    await rig.start(REPORT)
    run = await rig.run()
    path, shown = await opened(rig, run)

    page = await twice(await signed_in(rig, "bob"), f"{path}/edit", shown | {"f.draft": "Orders fell."})

    assert ("Edited by bob" in page.words, len((await rig.settled(run))["requests"])) == (True, 2)


@pytest.mark.parametrize(("person", "draft"), [("bob", "Orders held."), ("lina", "Orders fell.")])
async def test_another_edit_of_a_replaced_version_is_refused_with_its_text(lite, person, draft):
    await lite.start(REPORT)
    path, shown = await opened(lite, await lite.run())
    await (await signed_in(lite, "bob")).post(f"{path}/edit", shown | {"f.draft": "Orders fell."})

    late = await (await signed_in(lite, person)).post(f"{path}/edit", shown | {"f.draft": draft})

    assert (late.status, draft in late.text, "Open the newer version" in late.words) == (409, True, True)


async def test_a_delegation_is_given_once_and_ended_once(lite):
    await lite.start()
    bob = await signed_in(lite, "bob")

    await twice(bob, "/account/delegations/grant", delegate="cat", days="1")
    (given,) = await lite.engine.store.read(delegations.active)
    await twice(bob, "/account/delegations/end", id=given.id)

    assert len(await lite.audit("delegation.revoked")) == 1


@pytest.mark.parametrize(
    ("switch", "kinds"),
    [
        ("writes", ["writes.paused", "writes.resumed"]),
        ("external-resume", ["external_resume.turned_off", "external_resume.turned_on"]),
    ],
)
async def test_a_switch_is_thrown_once(lite, switch, kinds):
    await lite.start()
    ann = await signed_in(lite, "ann")

    for to in ("off", "off", "on", "on"):
        assert (await ann.post(f"/admin/switches/{switch}", to=to)).status == 303

    assert [entry["kind"] for entry in await lite.audit() if entry["kind"] in kinds] == kinds


async def test_a_looser_mode_is_asked_for_once(rig):
    await rig.start()

    await twice(await signed_in(rig, "ann"), "/admin/mode", policy="default", mode="auto", reason="quiet week")

    assert len(await rig.audit("request.opened")) == 1


@pytest.mark.parametrize("command", [{"command": "terminate"}, {"command": "correct", "f.to": "Oslo"}])
async def test_a_command_on_a_case_is_given_once(lite, command):
    ship = post("ship", '{to: "{{ inputs.to }}"}', "on-failure: {correctable: [to]}")
    await lite.start(flow(GATE, ship, top="inputs: [{name: to, type: string, default: Olso}]"))
    lite.other.answer("/ship", 422)
    await lite.answer(await lite.run())
    case, ann = await the_case(lite), await signed_in(lite, "ann")

    await twice(ann, f"/cases/{case['id']}/command", command, version=case["version"])

    assert len(await lite.audit("case.command")) == 1


async def test_reloading_the_answer_to_any_form_shows_the_page_that_holds_it(lite):
    scene = await set_scene(lite)
    ann = await signed_in(lite, "ann")

    for path in (scene.paths(page)[0] for page in PAGES if page.method == "POST"):
        answer = await ann.get(path)
        while answer.status == 303:
            answer = await ann.get(answer.location.removeprefix("/console"))
        assert answer.status == 200, path
        assert (await anonymous(lite).get(path)).status in (200, 303), path


async def test_an_acknowledgement_is_said_once_and_no_address_can_ask_for_it(lite):
    await lite.start()
    ann = await signed_in(lite, "ann")
    await ann.post("/admin/mode", policy="default", mode="manual")

    pages = [await ann.get("/admin"), await ann.get("/admin"), await ann.get("/admin?done=mode-set")]

    assert ["The mode is set." in page.words for page in pages] == [True, False, False]


async def test_others_must_still_agree_only_while_they_must(lite):
    await lite.start(REPORT, policies=TWO)
    run, bob = await lite.run(), await signed_in(lite, "bob")
    path, shown = await opened(lite, run)
    address = (await bob.post(f"{path}/decide", shown, choice="approve")).location.removeprefix("/console")
    assert "Others must still agree" in (await bob.get(address)).words

    await lite.answer(run, "ann", approved=False)

    words = (await bob.get(address)).words
    assert ("Others must still agree" in words, "Rejected · Not sent" in words) == (False, True)
