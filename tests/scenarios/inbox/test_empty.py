"""An empty inbox leads staff on to the pages of their roles."""

import re

import pytest

from tests.scenarios.console.kit import signed_in


@pytest.mark.parametrize(
    ("roles", "paths"),
    [
        ([], []),
        (["operator"], ["/cases", "/runs", "/admin/workflows"]),
        (["auditor"], ["/admin/decisions", "/runs", "/admin/workflows"]),
    ],
)
async def test_it_offers_the_pages_that_they_may_open(lite, roles, paths):
    cat = await signed_in(await lite.start(people={"cat": {"roles": roles}}), "cat")
    main = (await cat.get("")).text.partition("<main")[2]

    assert re.findall(r'<a class="button" href="/console([^"]*)"', main) == paths
    assert [(await cat.get(path)).status for path in paths] == [200] * len(paths)
