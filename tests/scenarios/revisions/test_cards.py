"""What a card knows of revisions, editors and delegates."""

from tests.scenarios.revisions.kit import NOTE, REVISABLE, amend, cards, request_changes, sent_back


def changes(card):
    return [(each.name, each.before, each.after) for each in card.question.changes if each.kind == "value"]


async def test_the_old_card_is_revised_and_the_new_one_answers_the_note(lite):
    run = await sent_back(lite)
    (waiting,) = await cards(lite)
    assert (waiting.changes_requested.by, waiting.changes_requested.note, waiting.edit) == ("bob", NOTE, "none")

    await amend(lite, run, draft="Better")

    old, new = await cards(lite)
    assert (old.revised, new.revised, new.changes_requested) == (True, False, None)
    assert (new.question.in_answer_to, new.question.edited_by) == (waiting.changes_requested, ())


async def test_a_second_amendment_cannot_hide_the_first(lite):
    run = await sent_back(lite)
    await amend(lite, run, draft="Sales rose 40%.")
    await amend(lite, run, week=2)
    await amend(lite, run, draft="Sales rose 40%!")
    newest = (await cards(lite))[-1]
    assert changes(newest) == [("week", "1", "2"), ("draft", "Sales rose 4%.", "Sales rose 40%!")]
    assert newest.question.in_answer_to.note == NOTE


async def test_a_second_round_shows_only_what_changed_in_it(lite):
    run = await sent_back(lite)
    await amend(lite, run, draft="Second", week=2)
    await request_changes(lite, run, "ann", "Once more", requestId=(await lite.execution(run))["requestId"])
    await amend(lite, run, draft="Third")
    newest = (await cards(lite))[-1]
    assert (changes(newest), newest.question.in_answer_to.by) == ([("draft", "Second", "Third")], "ann")


async def test_an_editor_is_named_until_the_caller_replaces_their_words(lite):
    await lite.start(REVISABLE)
    run = await lite.run()
    await amend(lite, run, "ann", draft="Ann's words")
    await amend(lite, run, week=2)
    await amend(lite, run, draft="The agent's words")
    assert [card.question.edited_by for card in await cards(lite)] == [(), ("ann",), ("ann",), ()]


async def test_a_delegated_vote_names_both_people(lite):
    await lite.start(REVISABLE, policies={"default": {"quorum": 2}})
    await lite.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="ann")
    run = await lite.run()
    await lite.answer(run, "cat")
    await lite.answer(run, "bob")
    (card,) = await cards(lite)
    assert [(vote.by, vote.on_behalf_of) for vote in card.votes] == [("cat", "ann"), ("bob", "")]
