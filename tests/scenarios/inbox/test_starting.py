"""A person starts a workflow in the console, and then follows, revises or withdraws it."""

import asyncio
import hashlib
import html
import io
import re

import pytest
from sqlalchemy import select

from nodgate_engine.errors import Conflict, Forbidden, NotFound
from nodgate_engine.files import LARGEST_FILE
from nodgate_engine.people import Actor
from nodgate_engine.records import RequestRef
from nodgate_engine.store import tables
from tests.scenarios.config.edits import lift, pause, reload
from tests.scenarios.console.kit import PASSWORD, anonymous, signed_in
from tests.scenarios.console.test_sign_in_wecom import scanned
from tests.scenarios.inbox.kit import (
    TAXI,
    below_console,
    expense,
    links,
    open_request,
    post_with_files,
    section,
    started_by,
    turn_chat_off,
    upload,
    values,
    waiting,
    with_expenses,
)
from tests.scenarios.revisions.kit import NOTE, request_changes
from tests.support.files import CSV, PNG
from tests.support.flows import flow, post

FORM = {"form": "x" * 22}
PATH = "/start/expense"


async def runs(rig):
    return await rig.rows(select(tables.runs))


def in_console(rig, name):
    return rig.engine.principal(Actor.from_console(name, "password"))


async def files_of(rig, run):
    view = await rig.engine.requests.view(in_console(rig, "ann"), (await open_request(rig, run))["id"])
    return [(file.name, file.sha256) for file in view.card.question.files]


async def test_a_started_run_is_approved_by_someone_else_and_followed_to_its_end(rig):
    cat = await signed_in(await with_expenses(rig), "cat")
    assert (links(await cat.get("/start")), 'href="/console/start"' in (await cat.get()).text) == ([PATH], True)

    run = await started_by(cat)
    await rig.answer(run)

    assert [each.json for each in rig.other.writes] == [{"euros": 1250, "what": "Taxi 出租车"}]
    page = await cat.get(f"/started/{run}")
    assert "Approved · sent" in section(page, "standing")
    assert "Amount in euros 1250 kind travel filed by console:cat" in section(page, "inputs")


@pytest.mark.parametrize("name", ["报销 v1.2", "50% off?"])
async def test_the_link_to_a_form_survives_signing_in_whatever_the_workflow_is_called(lite, name):
    lite.write_workflows(**{name: expense()})
    await lite.start(starters={"*": "cat"})
    browser = anonymous(lite)
    link = (await lite.engine.starts.offer(in_console(lite, "cat"), name)).link

    sign_in = await browser.get(below_console(await browser.get(link.partition("/console")[2])))
    back = await browser.post("/sign-in", name="cat", password=PASSWORD, next=values(sign_in, "next"))
    form = await browser.get(below_console(back))

    action = html.unescape(re.search(r'method="post" action="/console([^"]*)"', form.text)[1])
    assert below_console(await browser.post(action, TAXI | FORM)).startswith("/started/")


async def test_by_default_nobody_may_start_anything_not_even_an_admin(lite):
    ann = await signed_in(await with_expenses(lite, starters=None), "ann")

    assert ((await ann.get(PATH)).status, (await ann.post(PATH, TAXI | FORM)).status) == (404, 404)
    assert ('href="/console/start"' in (await ann.get()).text, await runs(lite)) == (False, [])


async def test_starters_are_people_roles_or_groups_for_the_workflows_that_match(lite):
    lite.slack.groups["S0SALES"] = ["U0CAT"]
    lite.write_workflows(off=expense() + "enabled: false\n", nightly=flow(post("act")).replace("manual}", "alert}"))
    await with_expenses(lite, starters={"*": "role:admin", "exp*": ["slack-group:S0SALES"], "report": ["lina"]})

    found = {name: links(await (await signed_in(lite, name)).get("/start")) for name in ("ann", "bob", "cat", "lina")}

    assert found == {"ann": [PATH, "/start/report"], "bob": [], "cat": [PATH], "lina": ["/start/report"]}


@pytest.mark.parametrize("loss", ["right", "right in a faulty file", "account"])
async def test_the_engine_checks_at_the_moment_of_starting(rig, loss):
    await with_expenses(rig, directory={"max_age": "0s"})
    cat = in_console(rig, "cat")
    await rig.engine.starts.offer(cat, "expense")

    if loss == "account":
        rig.slack.users["U0CAT"].deleted = True
    else:
        await reload(rig, starters={"expense": ["bob"]}, **({"misspelt": 1} if "faulty" in loss else {}))

    with pytest.raises(NotFound):
        await rig.engine.starts.start(cat, "expense", {"what": "Taxi", "euros": 9}, "form")
    assert await runs(rig) == []


async def test_an_api_key_cannot_start_in_its_persons_name(lite):
    await with_expenses(lite)

    with pytest.raises(Forbidden):
        await lite.engine.starts.offered(lite.engine.principal(Actor.from_key("cat", "cat")))


async def test_a_misspelt_starter_is_refused_but_a_removed_one_holds_up_no_reload(lite):
    await with_expenses(lite, starters={"expense": ["cat", "lina"]})
    await reload(lite, people={"cat": None}, api_keys={"cat": None}, starters={"report": ["lina"]})
    assert links(await (await signed_in(lite, "lina")).get("/start")) == [PATH, "/start/report"]

    lite.write_config(starters={"expense": ["linna"]})
    code, out, err = await lite.cli("check")

    assert (code != 0, "did you mean `lina`?" in out + err) == (True, True)


async def test_check_names_a_pattern_that_matches_no_workflow(lite):
    lite.write_config(starters={"reprot": ["cat"]})

    _, out, _ = await lite.cli("check")

    assert "`reprot` matches no workflow; did you mean `report`?" in out


async def test_whoever_starts_it_cannot_approve_it(lite):
    run = await started_by(await signed_in(await with_expenses(lite, starters={"expense": ["bob"]}), "bob"))

    assert ((await lite.resume(run, "bob")).status, (await waiting(lite, "bob"))["total"]) == (403, 0)


async def test_a_form_sent_twice_at_once_starts_one_run(rig):
    cat = await signed_in(await with_expenses(rig), "cat")

    def send():
        return post_with_files(cat, PATH, TAXI | FORM, [("file-0", "receipt.png", PNG)])

    one, other = await asyncio.gather(send(), send())

    assert (below_console(one), len(await runs(rig))) == (below_console(other), 1)


async def test_a_used_form_with_other_values_starts_nothing_until_it_is_sent_again(lite):
    cat = await signed_in(await with_expenses(lite), "cat")
    await cat.post(PATH, TAXI | FORM)

    page = await cat.post(PATH, TAXI | FORM | {"f.euros": "7"})
    assert ("already started a run" in page.words, len(await runs(lite))) == (True, 1)

    await cat.post(PATH, TAXI | {"f.euros": "7"}, form=values(page, "form"))
    assert len(await runs(lite)) == 2


async def test_every_problem_is_told_at_once_by_its_label(lite):
    cat = await signed_in(await with_expenses(lite, expense(receipt_is_required=True)), "cat")

    page = await cat.post(PATH, FORM | {"f.what": "", "f.euros": "0"})

    assert [f"<strong>{each}</strong>" in page.text for each in ("What for", "Amount in euros", "Receipt")] == [
        True
    ] * 3
    assert (page.status, await runs(lite)) == (400, [])


async def test_an_uploaded_file_outlives_a_problem_in_another_field(rig):
    cat = await signed_in(await with_expenses(rig), "cat")
    content = PNG + bytes(2_000_000)
    page = await post_with_files(cat, PATH, TAXI | FORM | {"f.euros": "many"}, [("file-0", "发票 1.png", content)])

    answer = await cat.post(PATH, TAXI | FORM | {"file-0.kept": values(page, "file-0.kept")})

    run = below_console(answer).removeprefix("/started/")
    assert await files_of(rig, run) == [("发票 1.png", hashlib.sha256(content).hexdigest())]


@pytest.mark.parametrize("size", [0, LARGEST_FILE + 1])
async def test_a_refused_file_costs_nothing_that_was_typed(lite, size):
    cat = await signed_in(await with_expenses(lite), "cat")

    page = await post_with_files(cat, PATH, TAXI | FORM, [("file-0", "scan.pdf", bytes(size))])

    assert (page.status, "<strong>Receipt</strong>" in page.text, "Taxi 出租车" in page.text) == (400, True, True)
    assert await runs(lite) == []


async def test_nothing_is_stored_for_a_forged_post_or_for_someone_who_may_not_start(lite):
    await with_expenses(lite)
    files = [("file-0", "receipt.png", PNG)]

    forged = await post_with_files(await signed_in(lite, "cat"), PATH, TAXI | FORM, files, csrf="guess")
    unentitled = await post_with_files(await signed_in(lite, "bob"), PATH, TAXI | FORM, files)

    assert (forged.status, unentitled.status, await lite.rows(select(tables.files))) == (403, 404, [])


async def test_someone_elses_upload_cannot_be_attached(lite):
    cat = await signed_in(await with_expenses(lite), "cat")

    page = await cat.post(PATH, TAXI | FORM | {"file-0.kept": f"{await upload(lite, 'pay.csv', CSV)} pay.csv"})

    assert (page.status, await runs(lite)) == (400, [])


async def test_a_broken_or_oversized_multipart_body_gets_a_page(lite):
    cat = await signed_in(await with_expenses(lite), "cat")
    token = f'--b\r\nContent-Disposition: form-data; name="csrf"\r\n\r\n{await cat.csrf()}\r\n--b\r\n'.encode()
    text = b'Content-Disposition: form-data; name="f.what"\r\n\r\n'
    file = b'Content-Disposition: form-data; name="file-0"; filename="a"\r\n\r\n'
    bodies = [b"", b"--b\r\n", token + text + b"\xff\r\n--b--\r\n", token + file + b"cut", token + text + b"a" * 2**21]
    headers = {"Content-Type": "multipart/form-data; boundary=b"}

    statuses = [(await cat.send("POST", PATH, data=io.BytesIO(body), headers=headers)).status for body in bodies]

    assert (statuses, await runs(lite)) == ([400, 403, 400, 400, 413], [])


async def test_while_chat_is_off_a_chat_sign_in_starts_nothing_but_a_password_does(lite):
    through_chat = await scanned(await with_expenses(lite), "Cat")
    run = await started_by(through_chat)
    await turn_chat_off(lite)

    refused = [await through_chat.post(path, TAXI | FORM) for path in (PATH, f"/started/{run}/withdraw")]
    await started_by(await signed_in(lite, "cat"))

    assert [each.status for each in refused] == [403, 403]
    assert [each["status"] for each in await runs(lite)] == ["waiting_for_input"] * 2


async def test_during_a_pause_a_run_starts_but_its_write_waits(lite):
    cat = await signed_in(await with_expenses(lite), "cat")
    await pause(lite)

    run = await started_by(cat)
    await lite.answer(run)
    assert (lite.other.writes, "paused" in (await cat.get(f"/started/{run}")).words) == ([], True)

    await lift(lite)
    assert len(lite.other.writes) == 1


async def test_removing_keys_leaves_a_persons_run_alone(rig):
    run = await started_by(await signed_in(await with_expenses(rig), "cat"))

    await rig.start(api_keys={"cat": None, "agent": None})

    assert (await rig.answer(run))["outcome"] == "succeeded"


@pytest.mark.parametrize("approved", [False, True])
async def test_removing_a_person_withdraws_the_runs_that_they_started(rig, approved):
    run = await started_by(await signed_in(await with_expenses(rig, starters={"expense": ["cat", "bob"]}), "cat"))
    await pause(rig)
    if approved:
        await rig.answer(run)

    await reload(rig, people={"cat": None}, api_keys={"cat": None})
    await lift(rig)

    ended = await rig.finished(run)
    assert (ended["outcome"], ended["error"]["type"], rig.other.writes) == ("cancelled", "PersonRemoved", [])


async def test_after_a_request_for_changes_the_starter_is_told_and_revises_a_prefilled_form(rig):
    cat = await signed_in(await with_expenses(rig), "cat")
    started = below_console(await post_with_files(cat, PATH, TAXI | FORM, [("file-0", "old.png", PNG)]))
    run = started.removeprefix("/started/")
    await request_changes(rig, run)
    assert NOTE in (await rig.slack_card("U0CAT")).visible_text
    assert f'href="/console{started}"' in (await cat.get()).text

    form = await cat.get(f"{started}/revise")
    assert all(each in form.text for each in (NOTE, "Taxi 出租车", "1250", "old.png"))
    fields = TAXI | {"f.euros": "25", "f.filed": "by console:cat", "request": values(form, "request")[0]}
    fields["file-0.kept"] = values(form, "file-0.kept")[0]
    for _ in range(2):
        answer = await post_with_files(cat, f"{started}/revise", fields, [("file-0", "new.csv", CSV)])
        assert below_console(answer) == started

    assert [name for name, _ in await files_of(rig, run)] == ["new.csv"]
    assert len((await rig.answer(run))["requests"]) == 2
    assert [each.json["euros"] for each in rig.other.writes] == [25]


async def test_a_run_is_revised_only_when_sent_back_and_only_by_one_who_may_still_start_it(lite):
    run = await started_by(await signed_in(await with_expenses(lite), "cat"))

    async def revise():
        await lite.engine.starts.revise(in_console(lite, "cat"), RequestRef(run), {"euros": 2})

    with pytest.raises(Conflict):
        await revise()
    await request_changes(lite, run)
    await reload(lite, starters={"expense": ["bob"]})
    with pytest.raises(NotFound):
        await revise()


async def test_a_withdrawn_run_cannot_be_approved_however_often_the_button_is_pressed(rig):
    cat = await signed_in(await with_expenses(rig), "cat")
    run = await started_by(cat)

    for _ in range(2):
        assert below_console(await cat.post(f"/started/{run}/withdraw")) == f"/started/{run}"

    assert ((await rig.resume(run)).status, (await rig.settled(run))["outcome"]) == (409, "cancelled")


async def test_an_approved_run_is_no_longer_its_starters_to_withdraw(lite):
    cat = await signed_in(await with_expenses(lite), "cat")
    run = await started_by(cat)
    await pause(lite)
    await lite.answer(run)

    assert (await cat.post(f"/started/{run}/withdraw")).status == 409


async def test_a_started_run_is_nobody_elses_to_follow_revise_or_withdraw(lite):
    await with_expenses(lite, starters={"expense": ["cat", "ann"]})
    run = await started_by(await signed_in(lite, "cat"))
    await request_changes(lite, run)
    ann = await signed_in(lite, "ann")

    pages = [await ann.get(f"/started/{run}"), await ann.post(f"/started/{run}/withdraw")]

    assert [each.status for each in pages] == [404, 404]
    with pytest.raises(NotFound):
        await lite.engine.starts.revise(in_console(lite, "ann"), RequestRef(run), {"euros": 2})
