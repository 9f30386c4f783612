"""Messages that a workflow sends to Slack."""

import re
from collections.abc import Mapping
from typing import Any

from nodgate_bot.connectors.flavours import JSON, Flavour, Payload
from nodgate_bot.slack.text import inert
from nodgate_engine.values import dump_json

_MENTION = re.compile(r"<([@!][^<>|]+)")


class SlackWebhook(Flavour):
    def payload(self, body: Any, content_type: str, context: Mapping[str, Any]) -> Payload:
        message = self.render_json(body, context, inert)
        sent = dump_json(message)
        only_text = isinstance(message, dict) and message.keys() == {"text"} and isinstance(message["text"], str)
        text = message["text"] if only_text else dump_json(message, indent=2)
        return Payload((sent,), text, tuple(dict.fromkeys(_MENTION.findall(sent))), JSON)
