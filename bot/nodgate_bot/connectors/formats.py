"""A format says how a call's body is rendered and how its reply is read. Each chat platform adds its own."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yarl import URL

from nodgate_bot.config.settings import ConnectorSettings
from nodgate_bot.connectors.escaping import Escape, Join, is_json, join_text_body, joining, no_mention_begun
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_engine import slots
from nodgate_engine.calls import RateLimit, Reply
from nodgate_engine.expressions import render_with
from nodgate_engine.passages import Passage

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
    """What a format makes of a draft."""

    bodies: tuple[str | None, ...] = (None,)
    """One request is sent for each."""
    text: str = ""
    """The body as a card shows it."""
    mentions: tuple[str, ...] = ()
    content_type: str | None = None
    path: str | None = None
    """In place of the draft's, where the query is a part of the message."""
    own_query: str = ""
    """The gateway's own arguments, which a card leaves out."""
    passages: tuple[Passage, ...] = ()
    """The report that `text` holds, if it is sent formatted."""


class Format:
    """Plain HTTP. A chat platform's formats extend this, in the `webhook.py` of its folder."""

    name = "plain"
    """Stored with each call, so it never changes."""
    is_chat = False
    """People read the body, so a value must not mention anyone, and a secret must not be posted."""
    rate_limits: tuple[RateLimit, ...] = ()
    in_order = False
    """Calls go one at a time, so that the parts of two messages are not shuffled together."""
    step_kind: str | None = None
    """Steps of this kind get this format, unless their connector's type or address calls for another."""
    app_of: str | None = None
    """A platform's name. Steps of `step_kind` then always get this format, and may use that platform's app."""
    announces_by_default = False
    """Its `announcement` is also used for a connector whose own format has none."""
    empty_message_codes: tuple[object, ...] = ()
    """How a live webhook refuses a message with no content, which is what `nodgate doctor` sends."""
    dead_webhook_codes: tuple[object, ...] = ()
    webhook_fixes: Mapping[object, str] = {}
    """For those of `dead_webhook_codes` that another address would not mend."""

    def recognises(self, host: str, path: str) -> bool:
        """Whether an `http` connector that points here needs this format. Both come in lower case."""
        return False

    def payload(self, draft: Draft) -> Payload:
        if draft.body is None:
            return Payload()
        return self.as_it_is(self.render(draft.body, draft.content_type, draft.context, str))

    def signed(self, body: str, connector: ConnectorSettings, now: float) -> str:
        """The body as it is sent. A signature is added here, so that it is neither stored nor stale."""
        return body

    def interpret(self, reply: Reply) -> Reply:
        """A platform that answers 200 to everything says in the body what really happened."""
        return reply

    def simpler(self, body: str, reply: Reply) -> str | None:
        """The same words with no formatting, if that is what this reply has refused."""
        return None

    def error_code(self, body: Any) -> object:
        """The code in a reply's body, which is parsed JSON or text."""
        return None

    def announcement(self, *, with_link: bool) -> dict[str, Any] | None:
        """The template of a body that posts `{{ text }}`, and then `{{ link }}` as `{{ label }}`.

        The link's markup belongs in the template, as a value's own would be escaped.
        """
        return None

    @staticmethod
    def as_it_is(body: Any) -> Payload:
        """One request that carries the rendered body unchanged."""
        if not isinstance(body, str):
            return Payload((slots.json_text(body),), slots.json_text(body, indent=2), content_type=JSON)
        if slots.is_slot(body):
            return Payload((body,), body, content_type=_TYPE_NOT_KNOWN)
        return Payload((body,), body, content_type=JSON if is_json(body) else "text/plain; charset=utf-8")

    def render(self, body: Any, content_type: str, context: Mapping[str, Any], escape: Escape) -> Any:
        join: Join = join_text_body(content_type, escape) if is_written_out(body) else joining(escape)
        if self.is_chat:
            return render_with(body, context, lambda pieces: join(no_mention_begun(pieces)))
        return render_with(body, context, join)

    def render_json(self, body: Any, context: Mapping[str, Any], escape: Escape) -> Any:
        """The body as a JSON value, even if it was written out as text."""
        rendered = self.render(body, JSON, context, escape)
        with suppress(ValueError):
            return slots.json_value(rendered) if is_written_out(body) else rendered
        return rendered


def all_formats() -> dict[str, Format]:
    """By name. Every platform's are there, as a connector may point at one that has no section."""
    formats = [Format(), *(each for spec in PLATFORMS.values() for each in spec.formats())]
    return {each.name: each for each in formats}


def is_written_out(body: Any) -> bool:
    """Whether the author wrote the body as text, rather than as a map or as one whole `${{ }}`."""
    return isinstance(body, str) and not (body.startswith("${{") and body.endswith("}}"))
