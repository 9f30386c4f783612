"""A configuration as a company would have it in production, with no secret set and no address that leads anywhere."""

import json

from tests.support.rig import merge_config

REFUND = """
name: Refund
triggers:
  - type: manual
    inputs:
      properties: {order: {type: string}, reason: {type: string, default: Damaged}, receipt: {type: file}}
      required: [order]
steps:
  - name: load
    type: http
    connector-id: shop
    with: {method: GET, path: "/orders/{{ inputs.order }}"}
  - name: review
    type: waitForApproval
    with: {message: "## Refund {{ inputs.order }}?\\n{{ inputs.reason }}"}
  - name: refund
    type: http
    connector-id: payments
    with: {method: POST, path: /refunds, body: {cents: "${{ steps.load.output.data.cents }}"}}
  - name: tell
    type: http
    with: {method: POST, url: "https://crm.corp.invalid/notes", body: {order: "{{ inputs.order }}"}}
  - name: announce
    type: chat.send
    with:
      to: ["slack:C0NEWS", "wecom:carol", "wecom-chat:news", "feishu:oc_news", "feishu:ou_dan",
        "connector:group", "connector:bot", "connector:hook"]
      markdown: Done
"""

CONFIG = {
    "server": {"host": "0.0.0.0", "port": 443, "public_url": "https://nodgate.corp.invalid"},
    "database": "postgresql://nodgate:${DATABASE_PASSWORD}@db.corp.invalid/nodgate",
    "marker_folder": "state",
    "slack": {"bot_token": "${SLACK_BOT}", "app_token": "${SLACK_APP}", "api_url": "https://slack.corp.invalid/api/"},
    "wecom": {
        "corp_id": "${CORP_ID}",
        "agent_id": 1000007,
        "secret": "${WECOM_SECRET}",
        "api_url": "https://wecom.corp.invalid/cgi-bin/",
        "language": "en",
        "robot": {"bot_id": "aib-1", "secret": "${ROBOT_SECRET}", "url": "wss://robot.corp.invalid"},
    },
    "feishu": {
        "app_id": "${FEISHU_APP}",
        "app_secret": "${FEISHU_SECRET}",
        "api_url": "https://feishu.corp.invalid",
        "language": "en",
    },
    "console": {"oidc": {"sso": {"issuer": "https://sso.corp.invalid", "client_id": "a", "client_secret": "${SSO}"}}},
    "people": {
        "ann": {
            "name": "Ann Lee",
            "slack": "U0ANN",
            "wecom": "ann",
            "feishu": "ou_ann",
            "oidc": {"sso": {"subject": "1"}},
        },
        "bob": {"slack": "U0BOB", "roles": ["operator"]},
        "lina": {"name": "李娜", "wecom": "LiNa"},
    },
    "policies": {
        "default": {"approvers": ["ann", "lina"], "notify": ["slack:C0OPS", "wecom:approvers", "feishu:oc_ops"]},
        "large": {
            "stages": [
                {"name": "lead", "approvers": ["ann"]},
                {"name": "finance", "approvers": ["slack-group:S0FIN"], "quorum": 2},
            ]
        },
    },
    "routing": [{"when": "workflow.id: refund and steps.load.output.data.cents > 10000", "policy": "large"}],
    "api_keys": {
        "ann": {"key": "${ANN_KEY}", "person": "ann", "scopes": ["run", "read", "decide"]},
        "agent": {"key": "${AGENT_KEY}", "scopes": ["run", "read"]},
    },
    "connectors": {
        "shop": {"url": "https://api.corp.invalid/v1?tenant=7"},
        "payments": {"url": "https://api.corp.invalid", "headers": {"Authorization": "Bearer ${PAYMENTS_TOKEN}"}},
        "group": {"type": "wecom-webhook", "url": "${GROUP_URL}"},
        "bot": {"type": "feishu-webhook", "url": "${BOT_URL}", "secret": "${BOT_SECRET}"},
        "hook": {"type": "slack-webhook", "url": "https://hooks.corp.invalid/services/T0/B0/${HOOK_KEY}"},
    },
    "allowed_hosts": ["*.corp.invalid"],
    "receivers": {"siem": {"url": "https://siem.corp.invalid/events", "secret": "${SIEM_SECRET}"}},
}


def lay_out(folder, workflows=None, **changes):
    """Write the files, and return the configuration's path. Changes are merged in, and None removes a key."""
    (folder / "workflows").mkdir(parents=True, exist_ok=True)
    for name, source in ({"refund": REFUND} | (workflows or {})).items():
        (folder / "workflows" / f"{name}.yaml").write_text(source, encoding="utf-8")
    path = folder / "nodgate.yml"
    path.write_text(json.dumps(merge_config(CONFIG, changes), indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
