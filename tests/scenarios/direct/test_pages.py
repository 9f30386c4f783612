"""The code in the manual, run as it is printed."""

import asyncio
import re
import sqlite3

import pytest

import nodgate
from nodgate.proofs import InvalidProof, Verifier
from nodgate.testing import FakeApprover
from tests.scenarios.direct.commands import finish, start
from tests.scenarios.direct.kit import decide, edit
from tests.support.flows import GATE, flow, post
from tests.support.paths import ROOT


def code_of(page, language="python"):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL))


@pytest.fixture
def page():
    names = {}
    exec(code_of("docs/reference/python.md"), names)
    return names


async def test_the_python_page_asks_a_real_gateway(lite, page, monkeypatch):
    await lite.start()
    monkeypatch.setenv("NODGATE_URL", lite.url)
    monkeypatch.setenv("NODGATE_KEY", lite.key("agent"))

    refunding = asyncio.create_task(asyncio.to_thread(page["refund"], "A1", 4200))
    await edit(lite, cents=100)
    await decide(lite)
    assert await refunding == "refunded 100 on A1"
    closed, _ = await asyncio.gather(asyncio.to_thread(page["close_account"], "X9"), decide(lite))
    assert closed == "bob let us close X9"


def test_the_python_pages_own_test_passes_and_its_service_pays_once(page):
    page["test_a_refund_obeys_its_approver"]()

    fake, ledger = FakeApprover().approve(), sqlite3.connect(":memory:")
    ledger.execute(re.search("CREATE TABLE.*", code_of("docs/reference/python.md"))[0])
    verifier = Verifier(fake.issuer, policy="default", keys=fake.jwks)
    with nodgate.approval("refund", {"order": "A1", "cents": 5}, client=fake) as grant:
        for _ in range(2):
            page["pay_once"](verifier, ledger, grant.proof, "A1", 5)
        with pytest.raises(InvalidProof):
            page["pay_once"](verifier, ledger, grant.proof, "A1", 500)
    assert ledger.execute("SELECT order_id, cents FROM refunds").fetchall() == [("A1", 5)]


async def test_the_audit_page_checks_a_write_with_the_gateways_published_keys(lite):
    await lite.start(flow(post("before"), GATE, post("pay")), server={"public_url": "https://gate.example"})
    await lite.answer(await lite.run())
    names = {}
    exec(code_of("docs/reference/audit.md").replace('policy="default"', f'policy="default", keys="{lite.url}"'), names)

    def check(write):
        return asyncio.to_thread(names["operation_id"], write.method, write.url, write.headers, write.body)

    uncovered, covered = lite.other.writes
    assert await check(covered) == covered.headers["Idempotency-Key"]
    with pytest.raises(InvalidProof):
        await check(uncovered)


async def test_the_shell_page_deploys_once_for_a_pipeline(lite):
    await lite.start()
    (lite.folder / "deploy.sh").write_text('#!/bin/sh\necho "deployed to $1"\n')
    (lite.folder / "deploy.sh").chmod(0o755)

    def run():
        return start(lite, code_of("docs/guides/shell.md", "sh"), program=("sh", "-c"), CI_PIPELINE_ID="7")

    process = await run()
    await decide(lite)
    assert (await finish(process))[:2] == (0, "deployed to production\n")
    assert (await finish(await run()))[:2] == (0, "")
