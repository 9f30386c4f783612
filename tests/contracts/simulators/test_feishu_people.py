"""What the Feishu simulator's contacts and sign-in refuse or hide."""

import pytest
from yarl import URL

from nodgate_bot.sandbox.feishu import Department, UserGroup

BACK = "https://gateway.example/back"
VERIFIER = "v" * 43


@pytest.fixture(autouse=True)
def _contacts(feishu):
    feishu.add_user("ou_hidden", "Hidden", email="hidden@example.com", visible=False)
    feishu.departments |= {"od-sales": Department("Sales"), "od-board": Department("Board", visible=False)}
    feishu.groups |= {"g1": UserGroup("Finance", ["ou_ann"], ["od-sales"]), "g2": UserGroup("Audit", visible=False)}


@pytest.fixture
async def redeem(feishu, feishu_app, http):
    """Ann has signed in. Redeem her code, and return the answer's."""
    feishu.login.holder = "ou_ann"
    feishu.login.redirect_urls.add(BACK)
    query = {"client_id": feishu.app_id, "response_type": "code", "redirect_uri": BACK, "code_challenge": VERIFIER}
    async with http.get(f"{feishu.api_url}authen/v1/authorize", params=query, allow_redirects=False) as response:
        code = URL(response.headers["Location"]).query["code"]
    body = {"grant_type": "authorization_code", "client_id": feishu.app_id, "client_secret": feishu.app_secret}
    body |= {"code": code, "redirect_uri": BACK, "code_verifier": VERIFIER}

    async def call(**changes):
        return (await feishu_app.call("POST", "authen/v2/oauth/token", body | changes))["code"]

    return call


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("users/ou_nobody", 41012),
        ("users/ou_hidden", 41050),
        ("users/ou_olga", 41050),
        ("users/find_by_department?department_id=od-sales&page_size=50", 0),
        ("users/find_by_department?department_id=od-sales&page_size=51", 99992402),
        ("users/find_by_department?department_id=od-board", 40004),
        ("users/find_by_department?department_id=0", 40004),
        ("group/g1/member/simplelist?page_size=100", 0),
        ("group/g1/member/simplelist?page_size=101", 99992402),
        ("group/g2/member/simplelist", 42009),
        ("group/g3/member/simplelist", 42002),
    ],
)
async def test_contacts_are_read_only_within_their_range_and_page_size(feishu_app, path, code):
    assert (await feishu_app.call("GET", f"contact/v3/{path}"))["code"] == code


@pytest.mark.parametrize(
    ("field", "scope"),
    [("status", "employee"), ("name", "base"), ("department_ids", "department"), ("user_id", "employee_id")],
)
async def test_a_field_is_hidden_without_its_scope(feishu, feishu_app, field, scope):
    whole = (await feishu_app.call("GET", "contact/v3/users/ou_ann"))["data"]["user"]
    feishu.scopes.remove(f"contact:user.{scope}:readonly")
    rest = (await feishu_app.call("GET", "contact/v3/users/ou_ann"))["data"]["user"]
    assert whole.keys() - rest.keys() == {field}


async def test_fifty_emails_give_the_ids_of_those_in_range(feishu_app):
    path = "contact/v3/users/batch_get_id"
    found = await feishu_app.call("POST", path, {"emails": ["ann@example.com", "hidden@example.com"] * 25})
    assert [each.get("user_id") for each in found["data"]["user_list"]] == ["ou_ann", None] * 25
    assert (await feishu_app.call("POST", path, {"emails": ["ann@example.com"] * 51}))["code"] == 99992402


async def test_a_sign_in_code_works_once(redeem):
    assert [await redeem(), await redeem()] == [0, 20065]


async def test_a_sign_in_code_lasts_five_minutes(redeem, clock):
    clock.time += 301
    assert await redeem() == 20004


@pytest.mark.parametrize(
    ("wrong", "code"), [({"code": "x"}, 20003), ({"code_verifier": "w" * 43}, 20049), ({"redirect_uri": "x"}, 20071)]
)
async def test_a_sign_in_code_is_bound_to_its_request(redeem, wrong, code):
    assert await redeem(**wrong) == code


async def test_a_person_who_may_not_use_the_app_cannot_sign_in(feishu, redeem):
    feishu.users["ou_ann"].available = False
    assert await redeem() == 20010
