"""A decided card shows what was really sent."""

from tests.scenarios.revisions.kit import cards
from tests.support.flows import GATE, flow, post

SIGNED = post(
    "sign",
    '{by: "Signed by {{ steps.review.output.respondedBy }}."}',
    'effect: {summary: "Sign as {{ steps.review.output.respondedBy }}"}',
)
CHAINED = flow(GATE, post("create"), post("link", '{id: "No. {{ steps.create.output.data.id }}"}'))


async def test_the_approver_takes_the_place_of_their_slot(rig):
    await rig.start(flow(GATE, SIGNED))
    run = await rig.run()
    assert "⟦approver⟧" in (await cards(rig))[0].actions[0].text

    await rig.answer(run)

    (action,) = (await cards(rig))[0].actions
    assert ("Signed by bob." in action.text, action.summary) == (True, "Sign as bob")
    assert (action.slots, action.filled) == ((), ("bob",))


async def test_the_card_in_chat_is_drawn_again_without_its_slots(lite):
    await lite.start(flow(GATE, SIGNED))
    await lite.answer(await lite.run())
    await lite.pass_time(1)
    shown = (await lite.slack_card()).visible_text
    assert ("Sign as bob" in shown, "⟦" in shown) == (True, False)


async def test_a_no_fills_only_the_write_that_it_sent(lite):
    notice = post(
        "notice", '{by: "{{ steps.review.output.respondedBy }} said no"}', "if: 'steps.review.output.approved: false'"
    )
    await lite.start(flow(GATE, SIGNED, notice))
    await lite.answer(await lite.run(), approved=False)
    (card,) = await cards(lite)
    assert "bob said no" in card.on_decline[0].text
    assert "bob" not in card.actions[0].text


async def test_a_real_value_cannot_pass_for_a_slot(lite):
    await lite.start(CHAINED)
    lite.other.answer("/create", {"id": "⟦approver⟧"})
    await lite.answer(await lite.run())
    assert "No. ‹U+27E6›approver‹U+27E7›" in (await cards(lite))[0].actions[1].text


async def test_a_real_value_that_has_become_a_secret_is_masked(lite):
    secret = "a-value-that-becomes-a-key"
    await lite.start(CHAINED)
    lite.other.answer("/create", {"id": secret})
    await lite.answer(await lite.run())
    assert secret in str(await cards(lite))
    await lite.start(api_keys={"later": {"key": secret, "scopes": ["read"]}})
    assert secret not in str(await cards(lite))
