"""Promise 8: a marker in every secret field of the configuration turns up nowhere else."""

import json

import asyncpg
from sqlalchemy.ext.asyncio import create_async_engine

from nodgate_engine.store import tables
from tests.support.flows import GATE, flow, post
from tests.support.receiver import LOSE_REPLY
from tests.support.rig import eventually

MARK = "SECRETMARK"
TO_GROUP = """- {name: tell, type: http, connector-id: group, on-failure: {continue: true},
    with: {method: POST, body: {msgtype: text, text: {content: "{{ steps.echo.output | json }}"}}}}"""


async def every_table(rig):
    if rig.database.startswith("sqlite"):
        engine = create_async_engine(rig.database.replace("sqlite:", "sqlite+aiosqlite:"))
    else:
        engine = create_async_engine("postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(rig.database))
    async with engine.connect() as connection:
        rows = [list(map(tuple, await connection.execute(table.select()))) for table in tables.metadata.sorted_tables]
    await engine.dispose()
    return rows


async def test_secrets_stay_in_configuration(rig):
    slack, wecom = rig.slack, rig.wecom
    slack.bot_token, slack.signing_secret = f"xoxb-{MARK}-bot", f"{MARK}-signing"
    wecom.secret, wecom.token, wecom.encoding_aes_key = f"{MARK}-app", f"{MARK}token", MARK.ljust(43, "k")
    rig.key = lambda name: f"{MARK}-key-of-{name}"
    rig.config = rig.base_config()
    path, query, header = f"{MARK}-in-the-path", f"{MARK}-in-the-query", f"{MARK}-in-a-header"
    echo = {"url": f"/{path}/echo?key={query}", "authorization": f"Bearer {header}"}
    rig.other.answer(f"/{path}/echo", (200, echo, {"X-Echo": header}))
    rig.other.answer(f"/{path}/refused", (401, echo, {}))
    rig.other.answer(f"/{path}/lost", LOSE_REPLY)
    wecom.faults.add("message/send", "drop")
    slack.faults.add("chat.update", "drop")
    rig.write_workflows(
        test=flow(GATE, post("echo"), TO_GROUP, post("refused", extra="on-failure: {continue: true}"), post("lost"))
    )
    other = {"url": f"{rig.other.url}/{path}?key={query}", "headers": {"Authorization": f"Bearer {header}"}}
    database = rig.database.replace("@", f":{MARK}-database@") if "//postgres@" in rig.database else rig.database
    await rig.spawn(
        database=database,
        signing_keys=[f"{MARK}-signing-key"],
        connectors={"other": other, "group": {"url": wecom.webhook_url(MARK)}},
    )
    run = await rig.run()
    card = await rig.slack_card()
    await slack.send({"type": "block_actions"}, secret="wrong")
    await slack.tap("U0ANN", card, "approve")
    await eventually(lambda: "outcome unknown" in card.visible_text)

    assert rig.other.writes[0].headers["Authorization"] == f"Bearer {header}"
    routes = (f"/api/workflows/executions/{run}", "/api/workflows", "/api/workflows/workflow/test", "/readyz")
    seen = {
        "API": [(await rig.call("GET", route)).body for route in routes],
        "Slack": [card.blocks, card.text, card.metadata, card.edits],
        "WeCom": [[each.visible_text for each in wecom.inbox("Ann")], [each.content for each in wecom.group(MARK)]],
        "export": await rig.cli("audit", "export", "--format", "csv"),
        "tables": await every_table(rig),
        "log": (rig.folder / "gateway.log").read_text(),
    }
    assert "[redacted]" in json.dumps(seen["API"])
    assert [place for place, content in seen.items() if MARK in repr(content)] == []
