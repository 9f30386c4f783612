"""The signed request that Slack sends when the approver taps Approve."""

import hmac
import json
import time
from typing import Any
from urllib.parse import quote_plus

from benchmarks.contender import APPROVER, CHANNEL, SIGNING_SECRET, TEAM


def approval(card: dict[str, Any], ts: str) -> tuple[bytes, dict[str, str]]:
    """The body and its headers. As in Slack, the body carries the whole card."""
    buttons = (button for block in card["blocks"] if block["type"] == "actions" for button in block["elements"])
    payload = {
        "type": "block_actions",
        "team": {"id": TEAM},
        "user": {"id": APPROVER, "team_id": TEAM},
        "channel": {"id": CHANNEL},
        "container": {"type": "message", "channel_id": CHANNEL, "message_ts": ts},
        "message": {"ts": ts, "text": card["text"], "blocks": card["blocks"]},
        "actions": [next(button for button in buttons if button["action_id"] == "approve")],
    }
    body, now = f"payload={quote_plus(json.dumps(payload, separators=(',', ':')))}".encode(), int(time.time())
    signature = hmac.digest(SIGNING_SECRET.encode(), b"v0:%d:%b" % (now, body), "sha256").hex()
    return body, {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": str(now),
        "X-Slack-Signature": f"v0={signature}",
    }
