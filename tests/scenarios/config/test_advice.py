"""`nodgate check --config` names the keys and policies that will refuse someone."""

import re


async def warnings(rig, **changes):
    path = rig.write_config(**changes)
    code, out, _ = await rig.cli("check")
    assert code == 0
    lines = path.read_text(encoding="utf-8").splitlines()
    return [(lines[int(line) - 1].strip(), said) for line, said in re.findall(r"nodgate.yml:(\d+): warning: (.*)", out)]


async def test_keys_that_reach_nothing_are_named(lite):
    def key(name, scope, **more):
        return {name: {"key": lite.key(name), "scopes": [scope], **more}}

    sound = key("other", "report") | key("bank", "report", connectors="other") | key("all", "read-all")
    found = await warnings(lite, api_keys=sound | key("dashboard", "read") | key("courier", "report"))

    assert [line for line, _ in found] == ['"scopes": ['] * 2
    assert ("`dashboard`" in found[0][1], "write `read-all`" in found[0][1]) == (True, True)
    assert ("`courier`" in found[1][1], "`connectors`" in found[1][1]) == (True, True)


async def test_approvers_who_cannot_be_told_apart_are_named(lite):
    assert await warnings(lite, policies={"default": {"approvers": ["ann", "wecom-tag:7"], "quorum": 2}}) == []

    ((_, said),) = await warnings(lite, people={"ann": {"wecom": None}})
    assert "`wecom` approver cannot be told apart from ann," in said

    found = await warnings(lite, policies={"default": {"approvers": ["slack:U0EVE", "wecom:Eve"]}})
    assert "on two platforms" in found[0][1]


async def test_a_misspelt_role_is_named(lite):
    ((_, said),) = await warnings(lite, people={"ann": {"roles": ["admn", "finance"]}})
    assert "`admn` gives nothing; did you mean `admin`?" in said
