"""What earlier releases decided is in the auditor's list, and has evidence."""

import json

import pytest
from sqlalchemy import delete, select

from nodgate_bot.cli.offline import local_admin
from nodgate_engine import records
from nodgate_engine.decisions import listing
from nodgate_engine.store import tables
from tests.upgrades import scene
from tests.upgrades.test_upgrades import FOLDERS, lay_down


async def upgraded(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 1
    await scene.start(rig, monkeypatch.setenv)
    return facts


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
async def test_each_old_decision_has_evidence_that_verifies(lite, folder, monkeypatch):
    facts = await upgraded(lite, folder, monkeypatch)
    decisions, keys = lite.engine.decisions, lite.engine.config.signer.fingerprints()

    page = await decisions.page(local_admin(), records.DecisionFilter(outcome="approved"), None, 100)
    files = [await decisions.evidence(local_admin(), each.request) for each in page.decisions]

    checked = {each.request: each for each in (records.verify_evidence(f.decode(), keys).decision for f in files)}
    proved = checked[facts["proved"]]
    assert (proved.votes[0].answer, proved.writes[0].was_sent, len(proved.shown.actions) > 0) == (
        "approved",
        True,
        True,
    )


async def test_the_upgrade_lists_old_requests_as_closing_them_now_would(rig, monkeypatch):
    await upgraded(rig, FOLDERS[3], monkeypatch)
    everything = select(tables.decisions).order_by(tables.decisions.c.request_id)

    def list_again(tx):
        before = tx.rows(everything)
        tx.execute(delete(tables.decisions))
        for row in tx.rows(select(tables.requests).where(tables.requests.c.state != "pending")):
            tx.audit(f"request.{row['state']}", row["run_id"], request=row["id"])
        listing.add_closed(tx)
        tx.entries.clear()
        return before, tx.rows(everything)

    before, after = await rig.engine.store.write(list_again)

    assert before == after != []
