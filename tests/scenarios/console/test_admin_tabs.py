"""The tabs of the Admin pages."""

import re

from tests.scenarios.console.kit import signed_in


async def test_an_operator_is_offered_no_tab_that_would_refuse_them(lite):
    cat = await signed_in(await lite.start(people={"cat": {"roles": ["operator"]}}), "cat")
    tabs = re.findall(r'href="/console(/admin[^"]*)"', (await cat.get("/admin/workflows")).text)
    assert {(await cat.get(path)).status for path in tabs} == {200}
