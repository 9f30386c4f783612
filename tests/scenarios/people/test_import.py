"""`nodgate people import`: its sources, whom it links, and what it prints."""

import asyncio

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.config import load_config
from nodgate_bot.sandbox.wecom import Department, Tag
from nodgate_engine.errors import NodgateError
from tests.scenarios.people.kit import accounts, hire, imported, sheet

GROUP = "slack-group:S0FIN"


@pytest.fixture
def company(lite):
    """Dan is in department 2, and Wei two levels below it. Both use both platforms."""
    lite.wecom.departments |= {2: Department("Finance"), 3: Department("Payables", 2), 4: Department("Asia", 3)}
    hire(lite, "Dan Wu", "Dan@corp.example", "U0DAN", "DanWu", departments=[2])
    hire(lite, "Wei Wang", "wei@corp.example", "U0WEI", "WangWei", departments=[4])
    lite.slack.groups["S0FIN"] = ["U0DAN", "U0WEI"]
    lite.wecom.tags[7] = Tag("finance", ["DanWu"], [3])
    return lite


BOTH = {"dan": ["U0DAN", "DanWu"], "wei": ["U0WEI", "WangWei"]}


async def command(rig, *arguments):
    return await asyncio.to_thread(CliRunner().invoke, app, ["people", "import", *map(str, arguments)])


async def test_a_user_group_is_linked_to_the_other_platform_by_email(company):
    proposal = await imported(company, GROUP)

    assert accounts(proposal) == BOTH
    assert proposal.new["dan"]["name"] == "Dan Wu"
    assert "dan:  # linked by dan@corp.example" in proposal.as_yaml()


@pytest.mark.parametrize("source", ["wecom-department:2", "wecom-tag:7"])
async def test_a_department_or_a_tag_includes_sub_departments(company, source):
    assert sorted(accounts(await imported(company, source)).values()) == [["DanWu"], ["WangWei"]]


async def test_several_sources_give_each_person_one_entry(company):
    rows = sheet(company, "name,email\nDan Wu,dan@corp.example\nDan Wu,DAN@corp.example\n")

    assert accounts(await imported(company, "wecom-department:2", GROUP, rows)) == BOTH


async def test_an_existing_entry_is_extended_and_never_doubled(company):
    company.write_config(people={"daniel": {"slack": "U0DAN"}, "ww": {"aliases": ["Wei@corp.example"]}})

    proposal = await imported(company, "wecom-department:2")

    assert proposal.new == {}
    assert proposal.additions == {"daniel": {"wecom": "DanWu"}, "ww": {"wecom": "WangWei"}}


async def test_a_like_name_links_nothing_and_is_held_back(company):
    hire(company, "Joe Bloggs", "joe@corp.example", slack="U0JOE")
    hire(company, "BLOGGS Joe", wecom="jb", departments=[2])
    company.write_config(people={"joseph": {"slack": "U0JOE"}})

    proposal = await imported(company, "wecom-department:2")

    assert proposal.additions == {}
    assert ["jb"] not in accounts(proposal).values()
    assert "may be Joe Bloggs (people.joseph), whose name is alike" in proposal.held[0]


async def test_the_advice_for_an_entry_with_no_account_links_it(lite):
    hire(lite, "Mara Voss", "mara@corp.example", slack="U0MARA", wecom="mv")
    rows = sheet(lite, "name,email\nMara Voss,mara@corp.example\n")
    lite.write_config(people={"mara": {"roles": ["admin"]}})
    (line,) = (await imported(lite, rows)).held
    assert "write one of their ids in that entry" in line

    lite.write_config(people={"mara": {"slack": "U0MARA"}})

    assert (await imported(lite, rows)).additions == {"mara": {"wecom": "mv"}}


async def test_halves_whose_names_cannot_be_compared_are_held_back_until_an_admin_separates_them(lite):
    hire(lite, "Kai Zhang", "kai@corp.example", slack="U0KAI")
    hire(lite, "张凯", wecom="1001", departments=[2])
    lite.slack.groups["S0FIN"] = ["U0KAI"]

    held = await imported(lite, GROUP, "wecom-department:2")
    separate = await imported(lite, GROUP, "wecom-department:2", separate=True)

    assert (held.new, len(held.held)) == ({}, 2)
    assert accounts(separate) == {"kai": ["U0KAI"], "张凯": ["1001"]}
    assert "kai: no WeCom account was found for kai@corp.example" in separate.incomplete[0]


async def test_two_people_of_one_name_get_an_entry_each(lite):
    for userid in ("wangwei", "wangwei2"):
        hire(lite, "王伟", wecom=userid, departments=[2])

    proposal = await imported(lite, "wecom-department:2")

    assert accounts(proposal) == {"王伟-wangwei": ["wangwei"], "王伟-wangwei2": ["wangwei2"]}


async def test_a_new_key_is_never_one_that_means_someone_else(lite):
    hire(lite, "Ann Other", "ann@corp.example", "U0OTHER", "Other")
    lite.slack.groups["S0FIN"] = ["U0OTHER"]

    assert list((await imported(lite, GROUP)).new) == ["ann-u0other"]


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ("Dan Wu,dan@corp.example,U0WEI", "leads to both slack:U0DAN and slack:U0WEI"),
        ("Dan Wu,dan@corp.example,\nDan's assistant,dan@corp.example,", "differ in name or status"),
        ("Dan Wu,,U0NOBODY", "Slack has no account `U0NOBODY`"),
        ("Dan Wu,nobody@corp.example,", "no account has the email nobody@corp.example"),
        ("Dan Wu,,", "a name is not enough"),
        ("Wu, Dan,dan@corp.example,U0DAN", "more cells than there are headings"),
    ],
)
async def test_a_row_that_does_not_lead_to_one_person_is_listed_with_why(company, rows, why):
    proposal = await imported(company, sheet(company, f"name,email,slack\n{rows}\n"))

    assert proposal.new == {}
    (line,) = proposal.held
    assert "hr.csv:2" in line
    assert why in line


async def test_two_existing_entries_of_one_person_are_reported(company):
    company.write_config(people={"dan": {"slack": "U0DAN"}, "danwu": {"wecom": "DanWu"}})

    (line,) = (await imported(company, GROUP)).held

    assert "(people.dan, people.danwu)" in line
    assert "two votes" in line


async def test_bots_guests_outsiders_and_leavers_are_left_out(company):
    kinds = {"U0APP": {"bot": True}, "U0GUEST": {"guest": True}, "U0OLD": {"deleted": True}, "U0FAR": {"team": "T0FAR"}}
    for user, kind in kinds.items():
        company.slack.add_user(user, user.lower(), **kind)
    company.slack.groups["S0FIN"] = [*kinds, "U0DAN", "U0WEI"]
    company.wecom.users["WangWei"].status = 5

    proposal = await imported(company, GROUP)

    assert list(proposal.new) == ["dan"]
    assert len(proposal.left_out) == 5
    assert "seems to have left: wecom:WangWei is deactivated" in proposal.left_out[-1]


async def test_someone_who_came_back_is_linked_to_their_present_account(company):
    company.slack.add_user("U0DANOLD", "Dan Wu", email="dan@corp.example", deleted=True)

    assert accounts(await imported(company, GROUP)) == BOTH


async def test_a_leaver_in_the_export_is_left_out_and_their_entry_is_named(company):
    company.write_config(people={"dan": {"slack": "U0DAN"}})
    rows = sheet(
        company, "姓名,邮箱,在职状态,离职日期\nDan,dan@corp.example,离职,\nWei,wei@corp.example,在职,2026/1/5\n"
    )

    proposal = await imported(company, rows)

    assert (proposal.new, proposal.additions) == ({}, {})
    assert proposal.left_out[0].endswith("their status is 离职; remove `people.dan`")


async def test_short_pages_and_rate_limits_are_waited_out(company):
    company.slack.page_size = 2
    company.slack.faults.add("users.list", "http", status=429, retry_after=30)
    company.wecom.faults.add("user/get", "error", code=45009)

    assert accounts(await imported(company, GROUP)) == BOTH
    assert [line.rpartition("; ")[2] for line in company.waits] == ["waiting 30 s", "waiting 62 s"]


async def test_a_platform_that_stays_down_stops_the_import(company):
    company.slack.faults.add("users.list", "http", times=None)

    with pytest.raises(NodgateError, match=r"users\.list: HTTP 500; run `nodgate doctor`"):
        await imported(company, GROUP)


@pytest.mark.parametrize("scope", ["users:read", "usergroups:read", "users:read.email"])
async def test_a_missing_scope_is_named(company, scope):
    company.slack.scopes.remove(scope)

    try:
        said = (await imported(company, GROUP)).as_yaml()
    except NodgateError as error:
        said = str(error)

    assert f"add the scope {scope} under" in said


async def test_lookups_by_email_stop_before_the_platform_would_bar_them(lite):
    for number in range(40):
        hire(lite, f"Person {number}", f"p{number}@corp.example", slack=f"U0P{number}")
    lite.slack.groups["S0FIN"] = [f"U0P{number}" for number in range(40)]

    proposal = await imported(lite, GROUP)

    assert lite.wecom.unknown_emails_left > 0
    assert "were not looked up in WeCom" in proposal.notes[0]


@pytest.mark.parametrize(
    ("source", "fix"),
    [
        ("slack-group:S0NONE", "no user group `S0NONE`"),
        ("wecom-department:99", "visible range"),
        ("wecom-tag:99", "no tag 99"),
        ("slack:U0ANN", "is not a group; write slack-group:ID"),
        ("missing.csv", "cannot read missing.csv"),
    ],
)
async def test_a_source_that_is_not_there_is_refused(lite, source, fix):
    with pytest.raises(NodgateError, match=fix):
        await imported(lite, source)


@pytest.mark.parametrize(
    ("written", "why"),
    [("7", "may be 007 without its zeros"), ("1.23457E+11", "turned the WeCom id into"), ("1-Mar", "as text")],
)
async def test_an_id_that_a_spreadsheet_has_mangled_is_not_taken_for_another(lite, written, why):
    hire(lite, "James", wecom="007")
    hire(lite, "Seven", wecom="7")

    proposal = await imported(lite, sheet(lite, f"姓名,企业微信账号\nJames,{written}\nSeven,7\n"))

    assert accounts(proposal) == {"seven": ["7"]}
    assert why in proposal.held[0]


async def test_an_id_or_an_email_never_becomes_a_variable_of_the_configuration(company):
    hire(company, "Odd Id", wecom="${HOME}", departments=[2])
    company.slack.users["U0DAN"].email = "${HOME}@corp.example"

    proposal = await imported(company, GROUP, "wecom-department:2", separate=True)

    assert "${" not in str(proposal.new)
    assert "take their id for a variable" in proposal.held[0]


NAMES = ["no", "007", "1e3", "Dr: Who #1", "~", "a\nroles: [admin]", "${HOME}", "<<", "2026-01-01", "😀"]


@pytest.mark.parametrize("writes", [False, True])
async def test_the_entries_load_as_they_are_whatever_the_names(lite, writes):
    for number, name in enumerate(NAMES):
        hire(lite, name, wecom=f"0{number}", departments=[2])
    path = lite.write_config()
    before = path.read_bytes()

    result = await command(lite, "wecom-department:2", "--config", path, *["--write"] * writes)

    assert (path.read_bytes() != before) == writes
    if not writes:
        lite.write_config(people=YAML(typ="safe").load("%YAML 1.1\n---\n" + result.stdout)["people"])
    people = {each.wecom[0]: (key, each.name, each.roles) for key, each in load_config(path).people.items()}
    assert [people[f"0{number}"] for number in (0, 1, 3, 5, 6)] == [
        ("no", "no", ()),
        ("007", "007", ()),
        ("dr.who.1", "Dr: Who #1", ()),
        ("a.roles.admin", "a roles: admin", ()),
        ("home", "$HOME", ()),
    ]
    assert len(people) == len(NAMES) + 4


async def test_writing_keeps_comments_variables_and_roles_and_a_second_import_adds_nothing(company, monkeypatch):
    monkeypatch.setenv("SLACK_TOKEN", company.slack.bot_token)
    path = company.folder / "own.yml"
    kept = f"""\
slack: {{bot_token: "${{SLACK_TOKEN}}", signing_secret: x{"0" * 20}, api_url: "{company.slack.api_url}"}}
policies:
  default: {{approvers: [boss]}}  # for now
"""
    path.write_text(f"people:\n  boss:\n    aliases: dan@corp.example\n    roles: [admin]\n\n# Chat\n{kept}")
    path.chmod(0o640)

    await command(company, GROUP, "--config", path, "--write")
    again = await command(company, GROUP, "--config", path, "--write")

    assert path.read_text().endswith(f"    roles: [admin]\n\n# Chat\n{kept}")
    assert path.stat().st_mode & 0o777 == 0o640
    assert {key: each.slack for key, each in load_config(path).people.items()} == {
        "boss": ("U0DAN",),
        "wei": ("U0WEI",),
    }
    assert "0 new, 0 to extend, 2 listed already" in again.stderr


@pytest.mark.parametrize("beside", ["", "  # by hand", "\n"])
async def test_writing_parts_no_comment_from_the_entry_below_it(company, beside):
    path = company.folder / "own.yml"
    boss = "  # Leaves in May\n  # Ask HR\n  boss:\n"
    roles = "    # For now\n    roles: [admin]\n    aliases: dan@corp.example\n"
    slack = {"bot_token": company.slack.bot_token, "signing_secret": "x" * 21, "api_url": company.slack.api_url}
    path.write_text(f"people:{beside}\n{boss}{roles}slack: {slack}\npolicies: {{default: {{approvers: [boss]}}}}\n")

    await command(company, GROUP, "--config", path, "--write")

    written = path.read_text()
    assert written.startswith(f"people:{beside.rstrip()}\n")
    assert (boss in written, roles in written, written.count("#")) == (True, True, 3 + beside.count("#"))
    assert set(load_config(path).people) == {"boss", "wei"}


async def test_writing_keeps_a_file_as_notepad_saved_it(company):
    path = company.write_config()
    path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    before = path.read_bytes()

    await command(company, GROUP, "--config", path, "--write")

    written = path.read_bytes()
    assert written != before
    assert (written[:3], written.count(b"\r\n")) == (before[:3], written.count(b"\n"))
