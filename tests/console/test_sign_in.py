from tests.console.kit import signed_in


async def test_a_password_signs_in(rig):
    ann = await signed_in(await rig.start(), "ann")
    assert (await ann.get("/sign-in?next=/runs")).location == "/console/runs"
