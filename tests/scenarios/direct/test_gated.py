"""The decorator on awkward functions, and what it reports of them."""

import asyncio
import contextlib
import http.client

import aiohttp
import pytest

import nodgate
from nodgate.testing import FakeApprover
from tests.scenarios.backup.kit import lift, pause
from tests.scenarios.direct.kit import client_of, decide, relayed, state_of


async def test_only_a_methods_own_self_or_cls_is_left_out(lite):
    await lite.start(policies={"default": {"mode": "auto"}})
    gated = nodgate.gated(client=client_of(lite))

    class Desk:
        @gated
        async def book(self, cls):
            return nodgate.current_grant().id

    @gated
    async def book(cls):
        return nodgate.current_grant().id

    for call in (Desk().book, book):
        assert (await state_of(lite, await call("first")))["action"]["arguments"] == {"cls": "first"}


async def test_a_plain_function_that_returns_a_coroutine_is_reported_once_that_has_run(lite):
    await lite.start()

    async def pay():
        raise ValueError(nodgate.current_grant().id)

    call = asyncio.create_task(asyncio.to_thread(nodgate.gated(name="pay", client=client_of(lite))(lambda: pay())))
    approval = await decide(lite)
    paying = await call
    assert (await state_of(lite, approval))["outcome"] is None

    with pytest.raises(ValueError, match=approval):
        await paying
    assert ((await state_of(lite, approval))["outcome"], nodgate.current_grant()) == ("failed", None)


async def test_a_function_may_change_its_arguments_and_its_result_is_not_used_up(lite):
    await lite.start(policies={"default": {"mode": "auto"}})

    @nodgate.gated(client=client_of(lite), idempotency_key=lambda order: "k")
    async def ship(order):
        order["parcel"] = object()
        return {"id": nodgate.current_grant().id, "labels": iter([1, 2])}

    shipped = await ship({})

    assert ((await state_of(lite, shipped["id"]))["outcome"], list(shipped["labels"])) == ("succeeded", [1, 2])


def test_what_would_run_later_or_be_used_up_is_refused():
    def generator():
        yield

    with pytest.raises(TypeError, match="generator"):
        nodgate.gated(contextlib.contextmanager(generator))
    with pytest.raises(TypeError, match="use it up"):
        nodgate.gated(client=FakeApprover())(lambda *rows: None)(iter([1]))


async def test_a_reply_cut_short_or_a_timeout_in_a_group_is_unknown(lite):
    await lite.start(policies={"default": {"mode": "auto"}})
    errors = [
        ExceptionGroup("", [ValueError()]),
        ExceptionGroup("", [ConnectionRefusedError(), TimeoutError()]),
        http.client.IncompleteRead(b""),
        aiohttp.ClientPayloadError(),
    ]
    outcomes = []
    for error in errors:
        with pytest.raises(type(error)):
            async with nodgate.approval("pay", client=client_of(lite)) as grant:
                raise error
        outcomes.append((await state_of(lite, grant.id))["outcome"])

    assert outcomes == ["failed", *["unknown"] * 3]


async def test_a_netrc_file_does_not_get_in_the_way_of_the_key(lite, tmp_path, monkeypatch):
    await lite.start(policies={"default": {"mode": "auto"}})
    (tmp_path / "netrc").write_text("default login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    async with nodgate.approval("pay", client=client_of(lite)) as grant:
        assert grant.proof


async def test_a_wait_is_logged_once_with_its_link_and_nothing_is_printed(lite, caplog, capsys):
    await lite.start()
    caplog.set_level("INFO", "nodgate")

    async def refund():
        return nodgate.current_grant().id

    with pytest.raises(nodgate.StillPending):
        await nodgate.gated(client=client_of(lite), wait=0)(refund)()
    assert caplog.messages == []

    claims = []

    async def lift_after_two_claims(request):
        if request.path.endswith("/claim"):
            claims.append(request)
            if len(claims) == 2:
                await lift(lite)

    await pause(lite)
    async with relayed(lite, lift_after_two_claims):
        call = asyncio.create_task(nodgate.gated(client=client_of(lite))(refund)())
        link = (await state_of(lite, await decide(lite)))["url"]
        await call

    assert caplog.messages == [
        f"waiting for a decision on 'Run refund?': {link}",
        f"'Run refund?' is approved; waiting for an admin to lift the pause: {link}",
    ]
    assert "waiting for" not in "".join(capsys.readouterr())
