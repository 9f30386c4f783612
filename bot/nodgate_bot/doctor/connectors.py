"""Doctor's checks of the systems that the gateway writes to: connectors, and the receivers of events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from yarl import URL

from nodgate._network import cause_of, through_proxy
from nodgate_bot.config.settings import ConnectorSettings
from nodgate_bot.connectors.formats import all_formats
from nodgate_bot.doctor.findings import TIMEOUT, UNREACHABLE, Checkup, Finding, fault, ok, warning
from nodgate_bot.setting_types import LOOPBACK


class _Connected(Exception):
    """Ends a request before its first byte."""


async def check_connectors(checkup: Checkup) -> AsyncIterator[Finding]:
    attempts = []
    for name, connector in checkup.config.connectors.items():
        check = f"connectors.{name}"
        url = URL(connector.url.get_secret_value())
        has_credentials = connector.headers or url.user or url.query
        if has_credentials and url.scheme == "http" and url.host not in LOOPBACK:
            yield warning(check, "its credentials travel unencrypted", "use an https:// address")
        is_webhook = connector.type != "http"
        attempts.append(_check_webhook(checkup, check, connector) if is_webhook else _check_way_to(checkup, check, url))
    for name, receiver in checkup.config.receivers.items():
        attempts.append(_check_way_to(checkup, f"receivers.{name}", URL(receiver.url.get_secret_value())))
    for finding in await asyncio.gather(*attempts):
        yield finding


async def _check_way_to(checkup: Checkup, check: str, url: URL) -> Finding:
    """Any request may act, so this only connects. That tries the name, the proxy, the firewall and the certificate."""

    async def connect(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if connector := checkup.session.connector:
            (await connector.connect(request, [], TIMEOUT)).close()
        raise _Connected

    try:
        with suppress(_Connected):
            await checkup.session.head(url.origin(), timeout=TIMEOUT, middlewares=(through_proxy, connect))
    except UNREACHABLE as error:
        fix = f"check `{check}.url`, and that this machine's DNS, firewall and proxy let it through"
        return fault(check, f"{url.host} takes no connection ({cause_of(error)})", fix)
    return ok(check, "it takes a connection; nothing was sent")


async def _check_webhook(checkup: Checkup, check: str, connector: ConnectorSettings) -> Finding:
    """Sends a message with no content, which posts nothing."""
    url = URL(connector.url.get_secret_value())
    webhook = all_formats()[connector.type]
    empty = webhook.signed("{}", connector, checkup.clock())
    headers = {"Content-Type": "application/json"}
    try:
        async with checkup.session.post(url, data=empty, headers=headers, allow_redirects=False) as reply:
            is_json = reply.content_type == "application/json"
            body = await reply.json() if is_json else (await reply.text(errors="replace")).strip()
    except (*UNREACHABLE, ValueError) as error:
        return fault(check, f"{url.host} did not answer ({cause_of(error)})", f"check `{check}.url`")
    code = webhook.error_code(body)
    if code in webhook.empty_message_codes:
        return ok(check, "the platform knows this webhook")
    if code in webhook.dead_webhook_codes:
        fix = webhook.webhook_fixes.get(code, f"copy a live webhook into `{check}.url`")
        return fault(check, f"the platform refuses this webhook ({code})", fix)
    return warning(check, f"the answer (HTTP {reply.status}) is not a webhook's", f"check `{check}.url`")
