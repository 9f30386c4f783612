"""How a body is rendered and an answer is judged. This is the plain HTTP way; chat platforms add to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nodgate_bot.connectors.escaping import Escape, is_json, join_text_body, joining
from nodgate_engine.calls import RateLimit, Reply
from nodgate_engine.expressions import render_with
from nodgate_engine.values import dump_json, parse_json

JSON = "application/json"


@dataclass(frozen=True)
class Payload:
    bodies: tuple[str | None, ...] = (None,)
    text: str = ""
    mentions: tuple[str, ...] = ()
    content_type: str | None = None


class Flavour:
    rate_limits: tuple[RateLimit, ...] = ()
    in_order = False
    """Calls go one at a time, so that the parts of two messages are not shuffled together."""

    def payload(self, body: Any, content_type: str, context: Mapping[str, Any]) -> Payload:
        if body is None:
            return Payload()
        rendered = self.render(body, content_type, context, str)
        if not isinstance(rendered, str):
            return Payload((dump_json(rendered),), dump_json(rendered, indent=2), content_type=JSON)
        return Payload((rendered,), rendered, content_type=JSON if is_json(rendered) else "text/plain; charset=utf-8")

    def judge(self, reply: Reply) -> Reply:
        """A platform that answers 200 to everything says in the body what really happened."""
        return reply

    @staticmethod
    def render(body: Any, content_type: str, context: Mapping[str, Any], escape: Escape) -> Any:
        written_out = isinstance(body, str) and not (body.startswith("${{") and body.endswith("}}"))
        return render_with(body, context, join_text_body(content_type, escape) if written_out else joining(escape))

    def render_json(self, body: Any, context: Mapping[str, Any], escape: Escape) -> Any:
        """The body as a JSON value, even if it was written out as text."""
        rendered = self.render(body, JSON, context, escape)
        written_out = isinstance(body, str) and not body.startswith("${{")
        return parse_json(rendered) if written_out and is_json(rendered) else rendered
