import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pytest

import nodgate
from nodgate.testing import FakeApprover
from tests.scenarios.direct import kit
from tests.scenarios.direct.commands import closed_port
from tests.support.rig import eventually


class Real:
    def __init__(self, rig):
        self.rig, self.client, self.last = rig, kit.client_of(rig, patience=0), None

    async def approve(self, **edits):
        if edits:
            await kit.edit(self.rig, **edits)
        self.last = await kit.decide(self.rig, notes="Fine")

    async def reject(self):
        await kit.decide(self.rig, False, "太多了")

    async def expire(self):
        await kit.expire(self.rig)

    async def go_down(self):
        await self.rig.stop()

    async def reported(self):
        state = await kit.state_of(self.rig, self.last)
        return state["outcome"], state["problem"], state["result"]


class Fake:
    def __init__(self):
        self.client = FakeApprover().hold()

    async def _once_asked(self, answer):
        await eventually(lambda: any(asked.status == "pending" for asked in self.client.asked))
        answer()
        self.client.hold()

    async def approve(self, **edits):
        fake = self.client
        await self._once_asked(lambda: fake.edit(edits, by="bob") if edits else fake.approve("Fine", by="bob"))

    async def reject(self):
        await self._once_asked(lambda: self.client.reject("太多了", by="bob"))

    async def expire(self):
        await self._once_asked(self.client.expire)

    async def go_down(self):
        self.client.unreachable()

    async def reported(self):
        asked = self.client.asked[-1]
        return asked.outcome, asked.problem, asked.result


@pytest.mark.parametrize("style", ["plain", "async"])
@pytest.mark.parametrize("kind", ["real", "fake"])
async def test_the_fake_and_the_gateway_treat_a_caller_alike(lite, kind, style):
    gateway, ran = Real(await lite.start()) if kind == "real" else Fake(), []

    def refund(order, cents=4200, error=None):
        ran.append((order, cents, nodgate.current_grant().approvers))
        if error:
            nodgate.current_grant().result = "kept only on success"
            raise error
        return {"paid": cents}

    async def refund_async(order, cents=4200, error=None):
        return refund(order, cents, error)

    def call(*arguments, **more):
        options = {"editable": ["cents"], "idempotency_key": lambda order, *_: str(order)} | more
        gate = nodgate.gated(name="refund", omit=["error"], client=gateway.client, **options)
        plain = style == "plain"
        return asyncio.create_task(
            asyncio.to_thread(gate(refund), *arguments) if plain else gate(refund_async)(*arguments)
        )

    async def raised(kind, task, deciding=None):
        await (deciding or asyncio.sleep(0))
        with pytest.raises(kind) as caught:
            await task
        return caught.value

    await raised(nodgate.StillPending, call("A", wait=0))
    await gateway.approve()
    assert await call("A") == {"paid": 4200}
    assert await gateway.reported() == ("succeeded", None, {"paid": 4200})
    assert (await raised(nodgate.AlreadyClaimed, call("A"))).result == {"paid": 4200}
    assert (await raised(nodgate.Refused, call("A", 1))).status == 409
    assert (await raised(nodgate.Refused, call("A2", secret=["cents"]))).status == 400

    assert (await asyncio.gather(call("B"), gateway.approve(cents=100)))[0] == {"paid": 100}
    await raised(ValueError, call("C", 1, ValueError("no funds")), gateway.approve())
    assert await gateway.reported() == ("failed", "ValueError: no funds", None)
    await raised(TimeoutError, call("D", 1, TimeoutError("slow")), gateway.approve())
    assert await gateway.reported() == ("unknown", "TimeoutError: slow", None)
    assert ran == [(order, cents, ("bob",)) for order, cents in [("A", 4200), ("B", 100), ("C", 1), ("D", 1)]]

    rejected = await raised(nodgate.Rejected, call("E"), gateway.reject())
    assert (rejected.by, rejected.reason) == ("bob", "太多了")
    await raised(nodgate.Expired, call("F"), gateway.expire())
    changing = ["G"]
    task = call(changing)
    await (kit.pending(lite) if kind == "real" else eventually(lambda: gateway.client.asked[-1].status == "pending"))
    changing.append("H")
    assert "not the action" in str(await raised(nodgate.Refused, task, gateway.approve()))
    await gateway.go_down()
    await raised(nodgate.Unreachable, call("I"))
    assert len(ran) == 4


async def test_a_fake_answers_only_inside_its_block():
    @nodgate.gated(client=nodgate.Client(closed_port(), "a-key", patience=0), secret=["pin"])
    def pay(pin):
        return "paid"

    with FakeApprover().approve() as fake, ThreadPoolExecutor() as elsewhere:
        assert pay("1234") == await asyncio.to_thread(pay, "1234") == "paid"
        assert isinstance(elsewhere.submit(pay, "1234").exception(), nodgate.Unreachable)
        outliving = contextvars.copy_context()

    for later in (pay, lambda pin: outliving.run(pay, pin)):
        with pytest.raises(nodgate.Unreachable):
            later("1234")
    assert [asked.arguments for asked in fake.asked] == [{"pin": "[secret]"}] * 2


def test_a_fake_approves_only_what_it_is_told_to_and_a_person_could():
    def attempt(fake, name):
        with nodgate.approval(name, {"cents": 1}, client=fake) as grant:
            return grant.note

    assert attempt(FakeApprover().approve("Yes", only="pay").reject(), "pay") == "Yes"
    with pytest.raises(AssertionError, match="no answer for drop"):
        attempt(FakeApprover().approve(only="pay"), "drop")
    with pytest.raises(AssertionError, match="could edit `cents`"):
        attempt(FakeApprover().edit({"cents": 2}), "pay")
