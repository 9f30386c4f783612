"""How people decide under each policy, beside the switch for its mode."""

from datetime import UTC, datetime, timedelta

from aiohttp import web

from nodgate_bot.console.admin import charts
from nodgate_bot.console.admin.common import chosen, reason_of
from nodgate_bot.console.routes import Page
from nodgate_bot.console.visit import Visit
from nodgate_engine.approvals.external_resume import WeakSignIn
from nodgate_engine.approvals.modes import MODES
from nodgate_engine.approvals.policy import Mode
from nodgate_engine.runs.mode_changes import ModeChange

_DAYS = {"7d": 7, "30d": 30, "90d": 90}
_PERIODS = ("24h", *_DAYS)


async def overview(visit: Visit, refusal: WeakSignIn | None = None) -> web.Response:
    rules = visit.engine.setup.rules
    period = _period(visit.form.get("period") or visit.request.query.get("period"))
    starts = _starts(visit, period)
    state = await visit.engine.admin.overview(visit.principal, [start.timestamp() for start in starts])
    return visit.page(
        "admin/overview.html",
        status=403 if refusal else 200,
        refusal=refusal,
        period=period,
        periods=_PERIODS,
        labels=[start.strftime("%m-%d" if period in _DAYS else "%H:%M") for start in starts],
        policies=rules.policies,
        modes=MODES,
        most=state.most_counted,
        charts=charts,
        history=state.history,
        overridden=state.overridden,
        mode_requests=state.mode_requests,
        paused=state.writes_paused,
        chat_on=state.external_resume,
    )


async def set_mode(visit: Visit) -> web.Response:
    choice = chosen(visit, "mode", *MODES, "config")
    mode = next((each for each in MODES if each == choice), None)
    name = visit.form.get("policy", "")
    wanted = ModeChange(name, mode, reason_of(visit), _question(visit, name, mode))
    try:
        asked = (await visit.engine.admin.set_mode(visit.principal, wanted)).request_id
    except WeakSignIn as refusal:
        return await overview(visit, refusal)
    if asked:
        return visit.redirect(f"/requests/{asked}", done="mode-asked")
    return visit.redirect("/admin", period=_period(visit.form.get("period")), done="mode-set")


def _question(visit: Visit, name: str, mode: Mode | None) -> str:
    policy = visit.engine.setup.rules.policies.get(name)
    if policy is None:
        return ""
    return visit.say(f"admin.mode.ask.{mode or policy.mode}", policy=name, share=policy.sample)


def _period(given: str | None) -> str:
    return given if given in _PERIODS else "30d"


def _starts(visit: Visit, period: str) -> list[datetime]:
    """When each bar begins: on the hour or at midnight, in the configured time zone."""
    zone = visit.config.timezone or UTC
    hour = datetime.fromtimestamp(visit.now, zone).replace(minute=0, second=0, microsecond=0)
    if period in _DAYS:
        return [hour.replace(hour=0) - timedelta(days=back) for back in reversed(range(_DAYS[period]))]
    return [datetime.fromtimestamp(hour.timestamp() - 3600 * back, zone) for back in reversed(range(24))]


PAGES = [
    Page("GET", "/admin", "audit.read", overview),
    Page("POST", "/admin/mode", "gateway.manage", set_mode, is_a_brake=True),
]
