"""This machine's clock against a platform's."""

from collections.abc import AsyncIterator
from email.utils import parsedate_to_datetime

from nodgate_bot.doctor.findings import UNREACHABLE, Finding, Visit, fault, ok, warning

_CALLBACKS_REFUSED = 300
_DRIFTING = 30


async def check_clock(visit: Visit) -> AsyncIterator[Finding]:
    for name, settings in (("Slack", visit.config.slack), ("WeCom", visit.config.wecom)):
        if settings is None:
            continue
        try:
            async with visit.session.head(settings.api_url) as reply:
                ahead = visit.clock() - parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
        except (*UNREACHABLE, ValueError):
            yield warning("clock", f"{name} did not say the time", "run doctor again once it answers")
            continue
        detail = f"this machine is {abs(ahead):.0f} s {'ahead of' if ahead > 0 else 'behind'} {name}"
        fix = "synchronise the clock with NTP; past 300 s, callbacks are refused as stale"
        if abs(ahead) > _CALLBACKS_REFUSED:
            yield fault("clock", detail, fix)
        else:
            yield warning("clock", detail, fix) if abs(ahead) > _DRIFTING else ok("clock", f"it agrees with {name}'s")
