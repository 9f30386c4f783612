"""How a call is rendered and its answer is judged. This is the plain HTTP way; chat platforms add to it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yarl import URL

from nodgate_bot.connectors.escaping import Escape, Join, is_json, join_text_body, joining, no_mention_begun
from nodgate_engine import slots
from nodgate_engine.calls import RateLimit, Reply
from nodgate_engine.expressions import render_with

JSON = "application/json"
_TYPE_NOT_KNOWN = slots.as_slot("⟦type of the body⟧")


@dataclass(frozen=True)
class Draft:
    """A step's call, of which only the address has been rendered."""

    base: URL | None
    path: str
    params: Mapping[str, Any]
    content_type: str
    context: Mapping[str, Any]

    @property
    def body(self) -> Any:
        return self.params.get("body")


@dataclass(frozen=True)
class Payload:
    bodies: tuple[str | None, ...] = (None,)
    text: str = ""
    mentions: tuple[str, ...] = ()
    content_type: str | None = None
    path: str | None = None
    """In place of the draft's, where the query is a part of the message."""
    own_query: str = ""
    """The gateway's own arguments, which a card leaves out."""


class Format:
    name = "plain"
    is_chat = False
    rate_limits: tuple[RateLimit, ...] = ()
    in_order = False
    """Calls go one at a time, so that the parts of two messages are not shuffled together."""

    def payload(self, draft: Draft) -> Payload:
        if draft.body is None:
            return Payload()
        return self.as_it_is(self.render(draft.body, draft.content_type, draft.context, str))

    def judge(self, reply: Reply) -> Reply:
        """A platform that answers 200 to everything says in the body what really happened."""
        return reply

    @staticmethod
    def as_it_is(body: Any) -> Payload:
        if not isinstance(body, str):
            return Payload((slots.json_text(body),), slots.json_text(body, indent=2), content_type=JSON)
        content_type = JSON if is_json(body) else "text/plain; charset=utf-8"
        return Payload((body,), body, content_type=_TYPE_NOT_KNOWN if slots.is_slot(body) else content_type)

    def render(self, body: Any, content_type: str, context: Mapping[str, Any], escape: Escape) -> Any:
        join: Join = join_text_body(content_type, escape) if is_written_out(body) else joining(escape)
        return render_with(body, context, (lambda pieces: join(no_mention_begun(pieces))) if self.is_chat else join)

    def render_json(self, body: Any, context: Mapping[str, Any], escape: Escape) -> Any:
        """The body as a JSON value, even if it was written out as text."""
        rendered = self.render(body, JSON, context, escape)
        with suppress(ValueError):
            return slots.json_value(rendered) if is_written_out(body) else rendered
        return rendered


def is_written_out(body: Any) -> bool:
    return isinstance(body, str) and not (body.startswith("${{") and body.endswith("}}"))
