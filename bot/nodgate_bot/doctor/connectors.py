"""Connectors' settings. An `http` connector is never called, since any call to it may act."""

from collections.abc import AsyncIterator

from yarl import URL

from nodgate_bot.config.fields import LOOPBACK
from nodgate_bot.doctor.findings import UNREACHABLE, Finding, Visit, fault, ok, warning

# How each platform refuses a message with no content, once it has accepted the address.
_WECOM_EMPTY = (40008, 40058, 40063, 44004)
_SLACK_EMPTY = ("no_text", "invalid_payload")
_WECOM_GONE = (93000, 93004)
_SLACK_GONE = ("invalid_token", "no_service", "channel_not_found", "channel_is_archived", "action_prohibited")


async def check_connectors(visit: Visit) -> AsyncIterator[Finding]:
    for name, connector in visit.config.connectors.items():
        check, url = f"connectors.{name}", URL(connector.url.get_secret_value())
        if url.scheme == "http" and url.host not in LOOPBACK and (connector.headers or url.user or url.query):
            yield warning(check, "its credentials travel unencrypted", "use an https:// address")
        if connector.type == "http":
            yield ok(check, "its settings are valid; it was not called")
        else:
            yield await _webhook(visit, check, url)


async def _webhook(visit: Visit, check: str, url: URL) -> Finding:
    """Sends a message with no content, which posts nothing."""
    try:
        async with visit.session.post(url, json={}, allow_redirects=False) as reply:
            is_json = reply.content_type == "application/json"
            body = await reply.json() if is_json else (await reply.text(errors="replace")).strip()
    except (*UNREACHABLE, ValueError) as error:
        return fault(check, f"{url.host} did not answer ({type(error).__name__})", f"check `{check}.url`")
    code = body.get("errcode") if isinstance(body, dict) else body
    if code in (*_WECOM_EMPTY, *_SLACK_EMPTY):
        return ok(check, "the platform knows this webhook")
    if code in (*_WECOM_GONE, *_SLACK_GONE):
        return fault(check, f"the platform refuses this webhook ({code})", f"copy a live webhook into `{check}.url`")
    return warning(check, f"the answer (HTTP {reply.status}) is not a webhook's", f"check `{check}.url`")
