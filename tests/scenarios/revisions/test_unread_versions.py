"""Versions that nobody has answered cannot be used to hide a change, or to fake one."""

from nodgate_engine import backup
from tests.scenarios.console.kit import signed_in
from tests.scenarios.revisions.kit import INPUTS, REVISABLE, amend, cards, request_changes, sent_back
from tests.scenarios.revisions.test_cards import changes

FIRST = "Sales rose 4%."


async def test_going_back_to_what_was_sent_back_is_no_revision(lite):
    run = await sent_back(lite)
    await amend(lite, run, draft=f"{FIRST} Costs doubled.")

    answer = await amend(lite, run, draft=FIRST)

    assert (answer.status, "was sent back" in answer.body["message"]) == (400, True)
    assert len(await cards(lite)) == 2


async def test_a_change_that_is_taken_back_is_shown_as_that(lite):
    run = await sent_back(lite)
    await amend(lite, run, draft="Sales rose 6%.")

    await amend(lite, run, draft=FIRST, week=2)

    newest = (await cards(lite))[-1]
    assert ("draft", "Sales rose 6%.", FIRST) in changes(newest)
    assert (
        "“draft” is back as it was"
        in (await (await signed_in(lite, "bob")).get(f"/requests/{newest.request_id}")).words
    )


async def test_a_change_that_is_taken_back_and_made_again_is_shown_whole(lite):
    await lite.start(REVISABLE)
    run = await lite.run()
    for draft in ("Sales rose 40%.", FIRST, "Sales rose 40%!"):
        await amend(lite, run, draft=draft)

    (change,) = (await cards(lite))[-1].question.changes
    assert (change.before, change.after) == (FIRST, "Sales rose 40%!")


async def test_an_argument_named_like_the_approvals_own_message_keeps_its_change(lite):
    await lite.start()

    async def ask(reason, text, **more):
        action = {"name": "post", "arguments": {"message": text}}
        body = {"title": "Post?", "message": reason, "action": action, "revisable": True}
        return (await lite.call("POST", "/api/approvals", body | more)).body

    first = await ask("Why", "Hello")
    await request_changes(lite, (await cards(lite))[0].run_id)
    second = await ask("Why", "Goodbye", revises=first["id"])
    await ask("Why not", "Goodbye", revises=second["id"])

    assert changes((await cards(lite))[-1]) == [("message", "Hello", "Goodbye"), ("message", "Why", "Why not")]


async def test_unanswered_changes_cannot_pile_up_without_end(lite):
    await lite.start(policies={"default": {"notify": []}})

    async def ask(number, **more):
        action = {"name": "post", "arguments": {f"text{number}": "x" * 900_000}}
        return await lite.call("POST", "/api/approvals", {"title": "Post?", "action": action} | more)

    answers = [await ask(0)]
    while len(answers) < 8 and answers[-1].status == 201:
        answers.append(await ask(len(answers), revises=answers[-1].body["id"]))

    assert [each.status for each in answers] == [201, 201, 201, 201, 400]
    assert "cancel the run" in answers[-1].body["message"]


async def test_a_restore_lists_an_unread_change_once(lite):
    await lite.start(
        REVISABLE.replace(INPUTS, "inputs: {properties: {draft: {type: string, title: Text, default: a}}}")
    )
    run = await lite.run()
    await amend(lite, run, draft="b")

    await lite.engine.store.write(lambda tx: backup._make_run_safe(tx, lite.engine.config, run))

    assert changes((await cards(lite))[-1]) == [("draft", "a", "b")]
