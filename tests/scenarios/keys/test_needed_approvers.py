"""An admin is told when a suspension takes away an approver whom a request or a policy needs."""

from tests.scenarios.console.kit import signed_in
from tests.scenarios.keys.kit import reinstate, suspend
from tests.support.flows import GATED_WRITE

TWO = {"default": {"approvers": ["bob", "lina"]}}
SHORT = "Too few approvers are left"


async def test_the_last_approvers_page_says_what_a_suspension_would_strand(lite):
    ann = await signed_in(await lite.start(GATED_WRITE, policies=TWO), "ann")
    await lite.settled(await lite.run())
    assert "may be waiting" not in (await ann.get("/admin/people/person?name=cat")).words
    assert (await suspend(lite, "person", "lina")).suspension.effects.policies == ()

    before = (await ann.get("/admin/people/person?name=bob")).words
    assert "1 open request may be waiting for them" in before
    assert "Too few people will be left to approve under the policy default" in before
    await suspend(lite, "person", "bob")
    assert "This left too few people" in (await ann.get("/admin/people/person?name=bob")).words


async def test_a_policy_shows_its_suspended_approvers_until_they_are_back(lite):
    ann = await signed_in(await lite.start(policies=TWO), "ann")
    await suspend(lite, "person", "lina")
    page = (await ann.get("/admin/policies")).words
    assert "Suspended lina" in page
    assert SHORT not in page
    await suspend(lite, "person", "bob")
    assert SHORT in (await ann.get("/admin/policies")).words
    await reinstate(lite, "person", "bob")
    assert SHORT not in (await ann.get("/admin/policies")).words


async def test_a_built_in_role_is_named_in_the_readers_language(lite):
    ann = await signed_in(await lite.start(), "ann")
    page = await ann.get("/admin/people/person?name=bob", headers={"Accept-Language": "zh"})
    assert "角色 运维" in page.words
