"""What a card says of who asked, who answered, and what came of it."""

import pytest

from nodgate_engine.cards import Change, ChangesRequested, Progress, ShownVote
from nodgate_engine.files import File
from tests.unit.cards.kit import call, text_of


@pytest.mark.parametrize("state", ["rejected", "expired", "cancelled"])
@pytest.mark.parametrize(("language", "words"), [("en", "Not sent"), ("zh", "未发送")])
def test_a_request_that_was_not_approved_says_that_nothing_was_sent(state, language, words):
    text = text_of(call(undo="irreversible"), state=state, language=language)
    assert text.state.endswith(f" · {words}")
    assert text.actions[0].facts == [f"🚫 {words}"]


@pytest.mark.parametrize(
    "doubt", [{"on_decline": (call(),)}, {"question": {"changes": (Change(kind="restore"),)}}], ids=["no", "restore"]
)
def test_it_does_not_say_so_if_a_no_sends_the_same_step_or_a_backup_was_restored(doubt):
    text = text_of(call(), state="rejected", **doubt)
    assert "Not sent" not in text.as_document() + text.state


@pytest.mark.parametrize(("result", "fact"), [("running", "⏳ Being sent"), ("failed", "⚠ Partly sent")])
def test_a_report_of_which_only_some_parts_have_arrived_is_not_called_sent(result, fact):
    progress = Progress(result=result, steps={"op": ("pay", "partial")})
    assert text_of(call(), state="approved", progress=progress).actions[0].facts[0] == fact


def test_a_delegated_vote_names_both_people():
    text = text_of(votes=(ShownVote(by="cat", approved=True, on_behalf_of="ann"),))
    assert text.votes == ["cat (for ann) approved"]


def test_a_request_for_changes_closes_the_card_and_says_who_made_it_and_why():
    text = text_of(call(), changes_requested=ChangesRequested(by="bob", note="Too high\nann approved"))
    assert not text.is_open
    assert text.status == ["✏️ Changes requested", "bob requested changes: Too high ann approved"]


def test_an_edited_message_is_not_shown_as_the_requester_s_own():
    text = text_of(says="Pay 80", question={"edited_by": ("bob",)})
    assert (text.editors, text.passages[0].heading) == ("Edited by bob", "From agent, as edited by bob")


@pytest.mark.parametrize(("stored", "shown"), [("console:ann", "ann"), ("schedule", "a schedule"), ("agent", "agent")])
def test_the_requester_is_named_plainly(stored, shown):
    assert text_of(question={"requester": stored}).origin == f"Asked by {shown}"


def test_files_have_names_and_sizes_and_their_digests_are_details():
    files = tuple(File(id="f", name="a\u202e.csv", size=size, sha256="ab" * 32) for size in (34, 12_400, 20_000_000))
    text = text_of(question={"files": files})
    assert text.files == [f"a‹U+202E›.csv ({size})" for size in ("34 B", "12 kB", "20.0 MB")]
    assert text.details[-1].value == "ab" * 32
