"""What the example alert for a failed write rests on."""

from tests.scenarios.monitoring.kit import scrape
from tests.support.flows import flow, post
from tests.support.paths import ROOT

READ = "- {name: look, type: http, connector-id: other, with: {path: /look}, on-failure: {continue: true}}"


async def test_a_failed_write_is_counted_apart_from_a_failed_read(lite):
    lite.other.answer("/look", 404)
    lite.other.answer("/act", 422)
    await lite.start(flow(READ, post("act")))
    assert (await scrape(lite))["failed_writes_total"] == 0  # or Prometheus would see no increase at the first

    await lite.finished(await lite.run())

    found = await scrape(lite)
    assert (found["operations_total failed"], found["failed_writes_total"]) == (2, 1)
    assert "increase(nodgate_failed_writes_total" in (ROOT / "deploy/alerts.yml").read_text()
