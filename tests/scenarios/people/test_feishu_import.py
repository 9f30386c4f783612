"""`nodgate people import` from Feishu."""

import pytest

from nodgate_engine.errors import Invalid, Unavailable
from tests.scenarios.people.kit import accounts, add_finance, hire, imported, sheet


@pytest.fixture
def company(lite):
    """Feishu is its one platform."""
    lite.write_config(**lite.feishu_config())
    lite.write_config(slack=None, wecom=None, connectors=None, policies={"default": {"notify": None}})
    lite.write_config(people={name: {"slack": None, "wecom": None} for name in lite.config["people"]})
    add_finance(lite)
    lite.feishu.add_user("ou_kim", "Kim", email="kim@example.com", departments=["od-payables"])
    lite.feishu.add_user("ou_wei", "王伟", company_email="Wei@example.com", departments=["od-finance", "od-asia"])
    return lite


@pytest.mark.parametrize("source", ["feishu-department:od-finance", "feishu-department:finance"])
async def test_a_department_gives_each_active_member_below_it_once(company, source):
    company.feishu.add_user("ou_old", "Old", departments=["od-asia"], is_frozen=True)

    assert accounts(await imported(company, source)) == {"kim": ["ou_kim"], "wei": ["ou_wei"]}


async def test_a_user_group_gives_its_people_and_its_departments(company):
    for number in range(60):
        company.feishu.add_user(f"ou_{number}", f"Clerk {number}", departments=["od-asia"])

    found = accounts(await imported(company, "feishu-group:g1"))

    assert (len(found), found["eve"], found["kim"]) == (63, ["ou_eve"], ["ou_kim"])


async def test_an_email_links_an_account_to_another_platforms(lite):
    lite.write_config(**lite.feishu_config())
    add_finance(lite)
    lite.feishu.add_user("ou_kim", "Kim", email="kim@example.com", departments=["od-asia"])
    hire(lite, "Kim", "kim@example.com", slack="U0KIM", wecom="Kim")

    assert accounts(await imported(lite, "feishu-department:od-asia")) == {"kim": ["U0KIM", "Kim", "ou_kim"]}


async def test_an_email_is_looked_up_without_reading_everyone(company):
    company.feishu.scopes.remove("contact:user.email:readonly")

    proposal = await imported(company, sheet(company, "email\nKIM@example.com\n"))

    assert accounts(proposal) == {"kim": ["ou_kim"]}
    assert company.feishu.calls_to("staff") == []


@pytest.mark.parametrize("sees_everyone", [True, False])
async def test_a_company_mailbox_is_found_though_feishu_does_not_look_it_up(company, sees_everyone):
    company.feishu.users["ou_bob"].visible = sees_everyone

    proposal = await imported(company, sheet(company, "email\nwei@example.com\nnobody@example.com\n"))

    assert accounts(proposal) == {"wei": ["ou_wei"]}


@pytest.mark.parametrize("heading", ["飞书", "Feishu", "Lark", "飞书 ID", "Feishu open_id"])
async def test_a_column_of_open_ids_is_read(company, heading):
    proposal = await imported(company, sheet(company, f"\ufeff姓名,{heading}\r\n王伟, ou_wei\r\nKim,kim\r\n"))

    assert accounts(proposal) == {"wei": ["ou_wei"]}
    assert "Feishu has no account `kim`" in proposal.as_yaml()


async def test_a_missing_scope_for_emails_is_named_once(company):
    company.feishu.scopes -= {"contact:user.id:readonly"}

    proposal = await imported(company, sheet(company, "email\nkim@example.com\nwei@example.com\n"))

    assert proposal.as_yaml().count("contact:user.id:readonly") == 1


async def test_nobody_is_imported_while_statuses_are_hidden(company):
    company.feishu.scopes.remove("contact:user.employee:readonly")

    with pytest.raises(Unavailable, match=r"contact:user\.employee:readonly"):
        await imported(company, "feishu-group:g1")


async def test_a_department_out_of_range_is_refused_with_the_fix(company):
    company.feishu.departments["od-finance"].visible = False

    with pytest.raises(Invalid, match="contacts range"):
        await imported(company, "feishu-department:od-finance")


async def test_a_rate_limit_is_waited_out(company):
    company.feishu.faults.add("staff", "http", status=429)

    assert len(accounts(await imported(company, "feishu-department:od-finance"))) == 2
    assert len(company.waits) == 1
