"""The decorator shows and binds the values that the function will read."""

import asyncio
import dataclasses
import functools
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, SecretStr, ValidationError, validate_call
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

import nodgate
from nodgate import temporal
from nodgate.testing import FakeApprover
from tests.scenarios.direct.kit import REFUND, ask, client_of, decide, pending, state_of

Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]


@pytest.mark.parametrize("order", [1, -1])
async def test_validate_call_runs_once_on_either_side_of_the_gate(order):
    def tip(amount: Cents, unit: str = Field(default_factory=lambda: "EUR")):
        return {"amount": amount, "unit": unit}

    approver = FakeApprover().approve()
    for decorate in [validate_call, nodgate.gated(client=approver, editable=["amount"])][::order]:
        tip = decorate(tip)

    assert tip(7) == approver.asked[0].arguments == {"amount": 700, "unit": "EUR"}
    approver.edit({"amount": 500})
    assert tip(7)["amount"] == 500
    with pytest.raises(ValidationError):
        tip("plenty")
    assert len(approver.asked) == 2


async def test_a_validated_async_method_keeps_its_check_of_the_result():
    approver = FakeApprover().approve()

    class Desk:
        @nodgate.gated(client=approver)
        @validate_call(validate_return=True)
        async def tip(self, amount: Cents) -> float:
            return amount

    assert repr(await Desk().tip(amount=7)) == "700.0"
    assert approver.asked[0].arguments == {"amount": 700}


def test_validation_that_another_decorator_hides_may_not_change_a_value():
    def logged(function):
        return functools.wraps(function)(lambda *args: function(*args))

    approver = FakeApprover().approve()

    @nodgate.gated(client=approver)
    @logged
    @validate_call
    def tip(amount: Cents):
        return amount

    assert tip(0) == 0
    with pytest.raises(TypeError, match="would change `amount`"):
        tip(7)
    assert len(approver.asked) == 1


class Order(BaseModel):
    amount: Annotated[Cents, PlainSerializer(lambda cents: cents // 100)]
    card: SecretStr = SecretStr("4111-1111")
    pin: str = Field(default="2468", exclude=True)


@pytest.mark.parametrize("change", [{"card": SecretStr("5500-0000")}, {"pin": "1357"}])
async def test_what_a_model_hides_is_not_shown_but_is_bound(rig, change):
    await rig.start()

    async def pay(order):
        return order.amount

    repeatable = nodgate.gated(client=client_of(rig), idempotency_key=lambda order: "k", wait=0)(pay)
    with pytest.raises(nodgate.StillPending):
        await repeatable(Order(amount=7))
    shown = (await state_of(rig, await decide(rig)))["action"]["arguments"]
    assert shown == {"order": {"amount": 700, "card": "**********"}}
    with pytest.raises(nodgate.Refused, match="another body"):
        await repeatable(Order(amount=7, **change))
    assert await repeatable(Order(amount=7)) == 700

    call = asyncio.create_task(nodgate.gated(client=client_of(rig))(pay)(order := Order(amount=7)))
    await pending(rig)
    vars(order).update(change)
    await decide(rig)
    with pytest.raises(nodgate.Refused, match="changed during the wait"):
        await call


@dataclasses.dataclass
class Parcel:
    id: UUID = dataclasses.field(default_factory=uuid4)


async def test_each_attempt_at_an_activity_has_the_values_of_the_first(lite):
    await lite.start()

    @temporal.gated(client=client_of(lite))
    @validate_call
    async def ship(parcel: Parcel, amount: Cents):
        return {"parcel": {"id": str(parcel.id)}, "amount": amount}

    with pytest.raises(ApplicationError, match="nobody has decided"):
        await ActivityEnvironment().run(ship, Parcel(), 7)
    shown = (await state_of(lite, await decide(lite)))["action"]["arguments"]

    assert (await ActivityEnvironment().run(ship, Parcel(), 7), shown["amount"]) == (shown, 700)


async def test_a_fingerprint_stands_for_the_arguments_of_a_repeat_and_for_nothing_else(rig):
    await rig.start()
    other = REFUND | {"arguments": {"order": "B2"}}

    async def asked(key, fingerprint, action=REFUND, **more):
        headers = {"Idempotency-Key": key} | ({"Idempotency-Fingerprint": fingerprint} if fingerprint else {})
        return await ask(rig, action, headers=headers, **more)

    first = (await asked("k", "f")).body
    assert (await asked("k", "f", other)).body == first
    for refused in (await asked("k", "g"), await asked("k", None, other), await asked("k", "f", title="Another")):
        assert refused.status == 409
    assert (await rig.call("POST", f"/api/approvals/{await decide(rig)}/claim", {"action": other})).status == 409

    without = (await asked("older", None)).body
    assert ((await asked("older", "f")).body, (await asked("older", "f", other)).status) == (without, 409)
    assert (await asked("long", "f" * 256)).status == 400
