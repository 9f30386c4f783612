import asyncio
import json
from urllib.parse import quote_plus

import pytest
from pydantic import BaseModel, SecretStr
from sqlalchemy import select

import nodgate
from nodgate_engine.store import tables
from tests.scenarios.direct.kit import ask, client_of, decide, state_of

SECRET = 'hunter2 "秘密"/x'
LOGIN = {"name": "login", "arguments": {"user": "ann", "token": SECRET}, "secret": ["token"]}


async def everything(rig):
    await rig.settle()
    return str([await rig.rows(select(table)) for table in tables.metadata.tables.values()])


async def test_a_secret_is_not_stored_through_an_amendment_a_name_a_key_or_another_spelling(lite):
    await lite.start()
    spellings = [json.dumps(SECRET), json.dumps(SECRET, ensure_ascii=False), repr(SECRET), quote_plus(SECRET)]
    asked = (await ask(lite, LOGIN, message=" ".join(spellings))).body
    amend = f"/api/workflows/executions/{asked['executionId']}/amend"

    refusals = [await lite.call("POST", amend, {"inputs": {"token": new}}) for new in ("hunter2-new", ["hunter2"])]
    refusals.append(await ask(lite, LOGIN | {"name": f"login {SECRET}"}))
    for more in ({"seen": {SECRET: 1}}, {SECRET: 1}, {"url": f"/?t={quote_plus(SECRET)}"}):
        refusals.append(await ask(lite, LOGIN | {"arguments": LOGIN["arguments"] | more}))

    assert [each.status for each in refusals] == [400] * 6
    assert (await lite.call("POST", amend, {"inputs": {"user": "bob"}})).status == 200
    assert "hunter2" not in f"{await everything(lite)} {[each.body for each in refusals]}"


async def test_what_cannot_be_secret_is_refused(lite):
    await lite.start(policies={"default": {"mode": "auto", "auto_when": "NOT action.arguments.user: root"}})
    many = LOGIN | {"arguments": {"token": ["x"] * 101}}

    assert (await ask(lite, LOGIN | {"secret": ["user"]})).status == 403
    assert "limit of 100" in (await ask(lite, many)).body["message"]


class Account(BaseModel):
    password: SecretStr


@pytest.mark.parametrize("kind", ["taken out", "in a model", "in an address"])
async def test_an_error_is_reported_without_a_secret_that_was(lite, kind):
    await lite.start()

    @nodgate.gated(client=client_of(lite), secret=["keys"])
    async def login(keys, account):
        told = {"taken out": keys.pop, "in a model": account.password.get_secret_value}.get(kind)
        raise ValueError(told() if told else quote_plus(keys[0]))

    call = asyncio.create_task(login([SECRET], Account(password="hunter2-other")))
    approval = await decide(lite)
    with pytest.raises(ValueError, match="hunter2"):
        await call

    assert (await state_of(lite, approval))["problem"] == "ValueError: [secret]"
