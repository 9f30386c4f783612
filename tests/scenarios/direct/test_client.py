import asyncio
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import SecretStr
from sqlalchemy import select

import nodgate
from nodgate.testing import FakeApprover
from nodgate_engine.store import tables
from tests.scenarios.direct.kit import client_of, decide, edit, expire, pending, state_of
from tests.scenarios.failures.kit import open_cases
from tests.support.receiver import LOSE_REPLY
from tests.support.rig import eventually


@pytest.fixture(params=["plain", "async"])
def gate(request, lite):
    """Gates `body` as a plain or an async function, and gives a way to start calls of it."""

    def gate(body, **options):
        def plain(order, cents=4200):
            """Pay the money back.

            More for developers."""
            return body(order, cents)

        async def asynchronous(order, cents=4200):
            """Pay the money back."""
            return body(order, cents)

        options = {"name": "refund", "client": options.get("client") or client_of(lite)} | options
        if request.param == "async":
            return lambda *args: asyncio.create_task(nodgate.gated(**options)(asynchronous)(*args))
        return lambda *args: asyncio.create_task(asyncio.to_thread(nodgate.gated(**options)(plain), *args))

    return gate


def recorder():
    ran = []
    return ran, lambda *args: ran.append(args) or {"paid": args[1]}


async def test_it_runs_once_after_approval_with_the_edit_and_a_repeat_gets_the_result(lite, gate):
    await lite.start()
    ran, body = recorder()
    refund = gate(body, editable=["cents"], idempotency_key=lambda order: f"退款 {order}")
    call = refund("A1")
    assert ((await pending(lite))["question"]["evidence"], ran) == ("Pay the money back.", [])

    await edit(lite, cents=2100)
    await decide(lite)

    assert await call == {"paid": 2100}
    with pytest.raises(nodgate.AlreadyClaimed) as repeat:
        await refund("A1")
    assert (repeat.value.outcome, repeat.value.result, ran) == ("succeeded", {"paid": 2100}, [("A1", 2100)])


async def test_each_way_of_not_being_approved_has_its_own_error_and_runs_nothing(lite, gate):
    await lite.start()
    ran, body = recorder()

    call = gate(body)("A1")
    await decide(lite, False, "Already paid")
    with pytest.raises(nodgate.Rejected, match="bob rejected refund: Already paid"):
        await call
    call = gate(body)("A1")
    await expire(lite)
    with pytest.raises(nodgate.Expired):
        await call
    with pytest.raises(nodgate.StillPending) as impatient:
        await gate(body, wait=0)("A1")
    assert (await state_of(lite, impatient.value.approval_id))["status"] == "cancelled"
    with pytest.raises(nodgate.Refused, match=r"does not know this API key; set NODGATE_KEY .* `api_keys`"):
        await gate(body, client=client_of(lite, "stranger"))("A1")
    await lite.stop()
    with pytest.raises(nodgate.Unreachable, match="NODGATE_URL"):
        await gate(body, client=client_of(lite, patience=0.1))("A1")
    assert ran == []


@pytest.mark.parametrize("reply", [{"status": "approved"}, [], 500, LOSE_REPLY, (307, {}, {"Location": "/elsewhere"})])
async def test_something_that_is_not_the_gateway_approves_nothing_and_redirects_no_key(lite, gate, reply):
    ran, body = recorder()
    lite.other.answer("/api/approvals", reply)

    with pytest.raises((nodgate.Unreachable, nodgate.Refused)):
        await gate(body, client=nodgate.Client(lite.other.url, "key", patience=0))("A1")

    assert (ran, {each.path for each in lite.other.received}) == ([], {"/api/approvals"})


async def test_a_wait_outlasts_a_restart(lite, gate):
    await lite.start()
    call = gate(recorder()[1])("A1")
    await eventually(lambda: lite.engine.core.watcher._waiters)

    await lite.start(server={"port": int(lite.url.rpartition(":")[2])})
    await decide(lite)

    assert await call == {"paid": 4200}


async def test_an_argument_changed_during_the_wait_fails_the_claim(lite, gate):
    await lite.start()
    (ran, body), orders = recorder(), ["A1"]
    call = gate(body, editable=["order"])(orders)
    await pending(lite)

    orders.append("B2")
    await decide(lite)

    with pytest.raises(nodgate.Refused, match="not the action that was approved"):
        await call
    assert ran == []


@pytest.mark.parametrize(
    ("error", "outcome"), [(ValueError, "failed"), (TimeoutError, "unknown"), (ConnectionResetError, "unknown")]
)
async def test_an_error_is_raised_and_reported_without_the_secret_in_it(lite, gate, error, outcome):
    await lite.start()

    def body(order, cents):
        raise error(f"bad token {order.get_secret_value()!r}")

    call = gate(body)(SecretStr("tok\\en-hunter2"))
    approval = await decide(lite)
    with pytest.raises(error):
        await call

    state = await state_of(lite, approval)
    assert (state["outcome"], state["problem"]) == (outcome, f"{error.__name__}: bad token '[secret]'")
    assert len(await open_cases(lite)) == (outcome == "unknown")
    assert "hunter2" not in str([await lite.rows(select(table)) for table in tables.metadata.tables.values()])


async def test_a_block_gets_its_grant_from_the_environments_gateway(lite, monkeypatch):
    @dataclass
    class Line:
        price: Decimal

    await lite.start()
    monkeypatch.setenv("NODGATE_URL", lite.url + "/")
    monkeypatch.setenv("NODGATE_KEY", lite.key("agent"))
    deciding = asyncio.create_task(decide(lite, notes="Fine"))

    async with nodgate.approval("buy", {"line": Line(Decimal("1.10"))}) as grant:
        assert (grant.approvers, grant.note, nodgate.current_grant()) == (("bob",), "Fine", grant)

    state = await state_of(lite, await deciding)
    assert (state["action"]["arguments"], state["outcome"]) == ({"line": {"price": "1.10"}}, "succeeded")
    assert nodgate.current_grant() is None


async def test_a_cancelled_wait_withdraws_its_request(lite, caplog):
    await lite.start()
    caplog.set_level("INFO", "nodgate")
    waiting = asyncio.create_task(nodgate.approval("buy", client=client_of(lite)).__aenter__())
    await eventually(lambda: "waiting for a decision" in caplog.text)
    request = await pending(lite)

    waiting.cancel()
    await asyncio.wait([waiting])

    assert (await state_of(lite, request["id"]))["status"] == "cancelled"


def test_what_cannot_be_gated_is_refused_before_anything_is_asked():
    def generator():
        yield

    client = FakeApprover()
    with pytest.raises(TypeError, match="generator"):
        nodgate.gated(generator)
    with pytest.raises(TypeError, match="no parameter `pasword`"):
        nodgate.gated(secret=["pasword"])(lambda password: None)
    with pytest.raises(TypeError, match="no option `secrets`"):
        nodgate.gated(secrets=["password"])(lambda password: None)
    for value in (object(), float("nan"), iter([1])):
        with pytest.raises(TypeError, match="`what`"):
            nodgate.gated(client=client)(lambda what: None)(value)


def test_importing_the_client_loads_no_other_package():
    listing = "import sys; before = {*sys.modules}; import nodgate; print(*{*sys.modules} - before)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True).stdout.split()

    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"nodgate"}
