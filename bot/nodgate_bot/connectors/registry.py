"""The configured connectors, as the engine's port."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote, urlsplit

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from nodgate_bot.config.redaction import Redactor, basic_credentials
from nodgate_bot.config.settings import Config, ConnectorSettings
from nodgate_bot.connectors import transport, urls
from nodgate_bot.connectors.formats import Draft, Format
from nodgate_bot.connectors.urls import as_text
from nodgate_bot.platforms.slack.webhook import SlackApi, SlackApp, SlackWebhook
from nodgate_bot.platforms.wecom.webhook import WeComApp, WeComWebhook
from nodgate_bot.setting_types import HEADER_NAME
from nodgate_engine import slots
from nodgate_engine.calls import SLACK_APP, Call, ConnectorTerms, Reply
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Piece, masks, render, render_with
from nodgate_engine.jobs.queue import SERIAL
from nodgate_engine.ports import Clock, Prover
from nodgate_engine.values import sha256

FORMATS = {each.name: each() for each in (Format, SlackApi, SlackApp, SlackWebhook, WeComApp, WeComWebhook)}

_SLACK_HOOKS = ("hooks.slack.com", "hooks.slack-gov.com")
# The methods that put text before people. They are known by name, as a proxy may stand in front of Slack.
_SLACK_METHODS = (
    "chat.postMessage chat.postEphemeral chat.scheduleMessage chat.meMessage chat.update chat.unfurl"
    " chat.startStream chat.appendStream chat.stopStream files.upload files.completeUploadExternal"
    " views.open views.push views.update views.publish"
)
_BY_ENDING = {
    **{f"/{method.lower()}": SlackApi.name for method in _SLACK_METHODS.split()},
    "/cgi-bin/webhook/send": WeComWebhook.name,
    "/cgi-bin/message/send": WeComApp.name,
    "/cgi-bin/appchat/send": WeComApp.name,
}

PROOF_HEADER = "Nodgate-Proof"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_RESERVED_HEADERS = ("host", "content-length", "transfer-encoding", "connection", PROOF_HEADER.lower())
_OPEN = ConnectorTerms(target="")


def choose_format(step_kind: str, connector_type: str, base: URL | None, path: str) -> Format:
    """A plain connector that points at a chat platform gets the same care as one that says so."""
    if step_kind == "slack_api":
        return FORMATS[SlackApp.name]
    if connector_type != "http":
        return FORMATS[connector_type]
    return FORMATS[_by_address(base, path) or (SlackWebhook.name if step_kind == "slack" else Format.name)]


def _by_address(base: URL | None, path: str) -> str | None:
    try:
        address = urlsplit(
            (str(base.with_query(None).with_fragment(None)).rstrip("/") if base else "") + slots.blanked(path)
        )
    except ValueError:
        return None
    if (address.hostname or "").rstrip(".") in _SLACK_HOOKS:
        return SlackWebhook.name
    decoded = unquote(address.path).rstrip("/").lower()
    return next((name for ending, name in _BY_ENDING.items() if decoded.endswith(ending)), None)


@dataclass(frozen=True)
class _Connector:
    settings: ConnectorSettings
    base: URL
    terms: ConnectorTerms


class ConnectorRegistry:
    def __init__(self, config: Config, session: aiohttp.ClientSession, clock: Clock) -> None:
        self._connectors = {name: _connector(settings) for name, settings in config.connectors.items()}
        if config.slack:
            authorization = {"Authorization": f"Bearer {config.slack.bot_token.get_secret_value()}"}
            app = ConnectorSettings.model_validate({"url": config.slack.api_url, "headers": authorization})
            app = app.model_copy(update={"unapproved_writes": config.slack.unapproved_writes})
            self._connectors[SLACK_APP] = _connector(app)
        self._allowed_hosts = config.allowed_hosts
        self._redact = Redactor(config)
        self._session = session
        self._clock = clock

    def prepare(self, connector: str | None, kind: str, params: Mapping[str, Any], context: Mapping[str, Any]) -> Call:
        masks.require_unused(dict(params, connector=connector), context)
        name = self._name(connector, kind, context)
        known = self._named(name)
        base = known.base if known else None
        path = urls.step_path(base, params, context)
        origin = urls.origin_of(path)
        if not known and not slots.spans_of(origin) and not urls.is_allowed(path, self._allowed_hosts):
            host = origin.rpartition("@")[2][:100]
            raise StepError(
                "ConnectorError", f"`{host}` is not in `allowed_hosts`; add its host there, or use a connector"
            )
        headers = _headers(params.get("headers") or {}, context)
        stated = _connector_headers(known)
        stated.update(headers)
        flavour = self.flavour(name, path, kind)
        payload = flavour.payload(Draft(base, path, params, stated.get("Content-Type", "").lower(), context))
        if payload.content_type and "Content-Type" not in stated:
            headers["Content-Type"] = payload.content_type
        path = path if payload.path is None else payload.path
        if flavour.is_chat and self._holds_a_secret(payload.text, payload.path):
            raise StepError("ValidationError", "this would post a secret from the gateway's configuration; take it out")
        mentions = tuple({(each, slots.spans_of(each)): each for each in payload.mentions}.values())
        where = urls.shown(name, base, path)
        return Call(
            connector=name,
            target=known.terms.target if known else _OPEN.target,
            method=params["method"],
            path=urls.with_query(path, payload.own_query),
            headers=headers,
            bodies=payload.bodies,
            where=where,
            text=payload.text,
            mentions=mentions,
            lane=_lane(flavour, known, name, path),
            rate_limits=flavour.rate_limits,
            format=flavour.name,
            slots=slots.stored(where=where, headers=headers, text=payload.text, mentions=mentions),
        )

    def terms(self, call: Call) -> ConnectorTerms | None:
        if call.connector is None:
            return _OPEN if urls.is_allowed(call.path, self._allowed_hosts) else None
        known = self._connectors.get(call.connector)
        return known.terms if known else None

    async def send(self, call: Call, part: int, key: str | None, timeout: float, prove: Prover | None) -> Reply:
        known = self._named(call.connector)
        url = urls.full_url(known.base if known else None, call.path).with_user(None)
        text = call.bodies[part]
        body = None if text is None else text.encode()
        headers = _connector_headers(known)
        if key:
            headers["Idempotency-Key"] = f"{key}.{part}" if part else key
        headers.update(call.headers)
        if prove:
            headers[PROOF_HEADER] = prove(call.method, str(url), body or b"")
        options: dict[str, Any] = {"timeout": timeout, "redact": self._redact, "now": self._clock()}
        reply = await transport.exchange(self._session, call.method, url, headers, body, is_write=bool(key), **options)
        # The first release stored no format.
        return (FORMATS.get(call.format) or self.flavour(call.connector, call.path)).judge(reply)

    def flavour(self, name: str | None, path: str = "", kind: str = "http") -> Format:
        known = self._named(name)
        return choose_format(kind, known.settings.type if known else "http", known.base if known else None, path)

    def _holds_a_secret(self, text: str, path: str | None) -> bool:
        said = [text, path, normalize("NFKC", text)]  # escaping for WeCom swaps in wide look-alikes
        return bool(self._redact.within(said) != said)

    def _name(self, written: str | None, kind: str, context: Mapping[str, Any]) -> str | None:
        name = as_text(render(written, context)) if written else None
        if name == SLACK_APP:
            raise StepError("ConnectorError", "only Slack's own steps can use the Slack app's token")
        # Such a step names one of Kibana's connectors, which the configured app stands in for.
        return SLACK_APP if kind == "slack_api" and name not in self._connectors else name

    def _named(self, name: str | None) -> _Connector | None:
        if name is not None and name not in self._connectors:
            advice = "it must be known before approval" if slots.spans_of(name) else "add it under `connectors`"
            raise StepError("ConnectorError", f"there is no connector `{name[:100]}`; {advice}")
        return None if name is None else self._connectors[name]


def _connector(settings: ConnectorSettings) -> _Connector:
    base = URL(settings.url.get_secret_value())
    # The query is part of the target: another webhook key is another group.
    target = sha256(f"{settings.type} {base.with_user(None)}")[:32]
    terms = ConnectorTerms(
        target=target,
        idempotent=settings.idempotent,
        requires_policy=settings.requires_policy,
        unapproved_writes=settings.unapproved_writes,
    )
    return _Connector(settings, base, terms)


def _connector_headers(known: _Connector | None) -> CIMultiDict[str]:
    if known is None:
        return CIMultiDict()
    headers = CIMultiDict((name, value.get_secret_value()) for name, value in known.settings.headers.items())
    if credentials := basic_credentials(known.base):
        headers.setdefault("Authorization", f"Basic {credentials}")
    return headers


def _headers(templates: Mapping[str, Any], context: Mapping[str, Any]) -> dict[str, str]:
    headers = {name: as_text(value) for name, value in render_with(templates, context, _join_header).items()}
    for name, value in headers.items():
        if not re.fullmatch(HEADER_NAME, name) or name.lower() in _RESERVED_HEADERS:
            raise StepError("ValidationError", f"a step cannot set the header `{name}`; remove it")
        if _CONTROL.search(value):
            raise StepError("ValidationError", f"the header `{name}` would hold a line break; send that in the body")
    return headers


def _join_header(pieces: Sequence[Piece]) -> str:
    return slots.changed(slots.joined(piece.text for piece in pieces), str, lambda label: _CONTROL.sub(" ", label))


def _lane(flavour: Format, known: _Connector | None, name: str | None, path: str) -> str:
    if flavour.in_order:  # by address, as two connectors to one group share its rate limit
        address = path if known is None or slots.spans_of(path) else str(urls.full_url(known.base, path))
        return SERIAL + sha256(address)[:32]
    return f"connector:{name}" if name else urls.origin_of(path)
