"""A card that has waited in a line is still posted once, though the gateway dies as it posts."""

from sqlalchemy import update

from nodgate_engine.store import tables
from tests.scenarios.floods.kit import cancel, flood, on_slack


async def test_a_post_that_was_not_recorded_after_a_429_is_found_again(lite):
    lite.slack.faults.add("chat.postMessage", "http", status=429, retry_after=30)
    await on_slack(lite)
    runs = await flood(lite, 1)
    (waiting,) = await lite.rows(tables.deliveries.select())
    await lite.pass_time(31)

    # What a crash between the post and its record leaves behind.
    def forget_the_post(tx):
        tx.execute(update(tables.deliveries).values(state=waiting["state"], memo=waiting["memo"]))
        job = {"kind": "card", "subject": waiting["id"], "lane": "slack:C0OPS agent", "due_at": tx.now + 5}
        tx.execute(tables.work.insert().values(**job, attempts=1))

    await lite.engine.store.write(forget_the_post)
    await lite.pass_time(6)
    await cancel(lite, runs)

    assert [bool(card.buttons) for card in lite.slack.messages("C0OPS")] == [False]
