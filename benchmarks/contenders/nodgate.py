"""`nodgate serve` as it ships, with every check on."""

import json
from functools import partial

from benchmarks.contender import API_KEY, APPROVER, BOT_TOKEN, CHANNEL, SIGNING_SECRET, Contender, Site
from nodgate_bot.chat.wording import Words

_WORKFLOW = """
name: Report
triggers:
  - type: manual
    inputs: {properties: {draft: {type: string}}, required: [draft]}
steps:
  - name: review
    type: waitForApproval
    with:
      message: "## Publish this report?\\n{{ inputs.draft }}"
  - name: publish
    type: http
    connector-id: receiver
    with:
      method: POST
      body: {text: "{{ inputs.draft }}", approver: "{{ steps.review.output.respondedBy }}"}
"""


def contenders(postgres_url: str | None) -> list[Contender]:
    say = Words("en", None)
    outcome, packages = f"{say('state.approved')} · {say('result.succeeded')}", ("nodgate", "SQLAlchemy")
    found = [Contender("nodgate, SQLite", partial(_prepare, "sqlite:///nodgate.db"), outcome, packages)]
    if postgres_url:
        found.append(Contender("nodgate, PostgreSQL", partial(_prepare, postgres_url), outcome, (*packages, "asyncpg")))
    return found


def _prepare(database: str, site: Site) -> list[str]:
    config = {
        "server": {"port": site.port},
        "database": database,
        "signing_keys": ["benchmark-signing-key"],
        "slack": {"bot_token": BOT_TOKEN, "signing_secret": SIGNING_SECRET, "api_url": site.slack_url},
        "people": {"ann": {"slack": APPROVER}},
        "policies": {"default": {"approvers": ["ann"], "notify": [f"slack:{CHANNEL}"]}},
        "api_keys": {"agent": {"key": API_KEY, "scopes": ["run", "read"]}},
        "connectors": {"receiver": {"type": "http", "url": site.receiver_url}},
    }
    (site.folder / "workflows").mkdir()
    (site.folder / "workflows" / "report.yaml").write_text(_WORKFLOW)
    (site.folder / "nodgate.yml").write_text(json.dumps(config))
    return ["-m", "nodgate_bot", "serve", "--config", str(site.folder / "nodgate.yml")]
