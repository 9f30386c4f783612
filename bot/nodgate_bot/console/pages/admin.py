"""The Admin pages: each policy's figures and mode, and cards that were not delivered."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil

from aiohttp import web

from nodgate_bot.console.visit import Visit
from nodgate_engine.access import teams_for
from nodgate_engine.approvals.policy import Mode
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.messages import message
from nodgate_engine.records import MODES, ModeChange, Tally, WeakSignIn

_DAYS_IN_PERIOD = {"7d": 7, "30d": 30, "90d": 90}
_PERIODS = ("24h", *_DAYS_IN_PERIOD)
_DELIVERIES_PER_PAGE = 25


# The overview


async def show_overview(visit: Visit, refusal: WeakSignIn | None = None) -> web.Response:
    period = _period(visit.form.get("period") or visit.request.query.get("period"))
    starts = _bar_starts(visit, period)
    label_format = "%m-%d" if period in _DAYS_IN_PERIOD else "%H:%M"
    state = await visit.engine.admin.overview(visit.principal, [start.timestamp() for start in starts])
    return visit.page(
        "admin/overview.html",
        status=403 if refusal else 200,
        refusal=refusal,
        period=period,
        periods=_PERIODS,
        labels=[start.strftime(label_format) for start in starts],
        policies=visit.engine.config.rules.policies,
        modes=MODES,
        most=state.most_counted,
        charts={"volume": _volume_chart, "approval_rate": _approval_rate_chart, "time_to_decide": _wait_chart},
        history=state.history,
        overridden=state.overridden,
        mode_requests=state.mode_requests,
        teams_without_chat=state.teams_without_chat,
        managed=teams_for(visit.principal, "team.manage"),
        chat_on=state.external_resume,
    )


async def set_mode(visit: Visit) -> web.Response:
    choice = visit.choice("mode", *MODES, "config")
    mode = next((each for each in MODES if each == choice), None)  # None goes back to the configuration's
    policy = visit.form.get("policy", "")
    wanted = ModeChange(policy, mode, _reason(visit), _mode_question(visit, policy, mode))
    try:
        outcome = await visit.engine.admin.set_mode(visit.principal, wanted)
    except WeakSignIn as refusal:
        return await show_overview(visit, refusal)
    if outcome.request_id:
        return visit.redirect(f"/requests/{outcome.request_id}", done="mode-asked")
    return visit.redirect("/admin", period=_period(visit.form.get("period")), done="mode-set")


def _mode_question(visit: Visit, name: str, mode: Mode | None) -> str:
    """What approvers are asked, if the change needs their approval."""
    policy = visit.engine.config.rules.policies.get(name)
    if policy is None:
        return ""
    return str(visit.say(f"admin.mode.ask.{mode or policy.mode}", policy=name, share=policy.sample))


def _reason(visit: Visit) -> str:
    return visit.short_text(visit.form.get("reason", ""))


def _period(given: str | None) -> str:
    return given if given in _PERIODS else "30d"


def _bar_starts(visit: Visit, period: str) -> list[datetime]:
    """When each bar begins: on the hour or at midnight, in the configured time zone."""
    zone = visit.config.timezone or UTC
    this_hour = datetime.fromtimestamp(visit.now, zone).replace(minute=0, second=0, microsecond=0)
    if period in _DAYS_IN_PERIOD:
        today = this_hour.replace(hour=0)
        return [today - timedelta(days=back) for back in reversed(range(_DAYS_IN_PERIOD[period]))]
    return [datetime.fromtimestamp(this_hour.timestamp() - 3600 * back, zone) for back in reversed(range(24))]


# Cards that were not delivered


async def show_failed_deliveries(visit: Visit) -> web.Response:
    skip = (visit.page_number - 1) * _DELIVERIES_PER_PAGE
    found = await visit.engine.admin.undelivered_cards(visit.principal, skip=skip, most=_DELIVERIES_PER_PAGE + 1)
    return visit.page(
        "admin/deliveries.html",
        failures=found[:_DELIVERIES_PER_PAGE],
        more=len(found) > _DELIVERIES_PER_PAGE,
        rules=visit.engine.config.rules,
    )


async def retry_delivery(visit: Visit) -> web.Response:
    delivery_id = visit.form.get("id", "")
    if not delivery_id.isprintable():
        raise NotFound(message("there is no such card"))
    try:
        await visit.engine.admin.retry_delivery(visit.principal, delivery_id)
    except Conflict:  # it has arrived, perhaps through an earlier tap
        return visit.redirect("/admin/deliveries", done="card-delivered")
    return visit.redirect("/admin/deliveries", done="card-queued")


# The overview's charts. Each is 100 by 100, with 0 at the top, and the style sheet stretches it.

_ROUND_TIMES = (10, 60, 300, 600, 1200, 1800, 3600, 7200, 4 * 3600, 12 * 3600)
_BAR_WIDTH = 0.7
"""As a share of the room that each bar has."""


@dataclass(frozen=True)
class _Chart:
    top: float
    """The value at the upper edge."""
    paths: dict[str, str]
    """SVG path data, by the class that draws it."""


def _volume_chart(tallies: Sequence[Tally]) -> _Chart:
    """A stacked bar for each hour or day."""
    busiest = max(tally.asked for tally in tallies)
    top = max(2, ceil(busiest / 2) * 2)  # even, so that the middle line is a whole number
    room = 100 / len(tallies)
    paths = dict.fromkeys(("approved", "automatic", "rejected", "other"), "")
    for index, tally in enumerate(tallies):
        left = (index + (1 - _BAR_WIDTH) / 2) * room
        floor = 100.0
        other = tally.asked - tally.approved - tally.automatic - tally.rejected
        for name, count in zip(paths, (tally.approved, tally.automatic, tally.rejected, other), strict=True):
            if count:
                height = 100 * count / top
                paths[name] += f"M{left:.2f} {floor:.2f}v-{height:.2f}h{room * _BAR_WIDTH:.2f}v{height:.2f}z"
                floor -= height
    return _Chart(top, paths)


def _approval_rate_chart(tallies: Sequence[Tally]) -> _Chart:
    return _line_chart([tally.approval_rate for tally in tallies], top=1)


def _wait_chart(tallies: Sequence[Tally]) -> _Chart:
    waits = [tally.median_wait for tally in tallies]
    longest = max(wait or 0 for wait in waits)
    whole_days = ceil(longest / 86400) * 86400
    top = next((time for time in _ROUND_TIMES if time >= longest), whole_days)
    return _line_chart(waits, top)


def _line_chart(values: Sequence[float | None], top: float) -> _Chart:
    points = [
        f"{100 * (index + 0.5) / len(values):.2f} {100 - 100 * max(value, 0) / top:.2f}"
        for index, value in enumerate(values)
        if value is not None
    ]
    line = "M" + "L".join(points) if points else ""
    dots = "".join(f"M{point}h0" for point in points)
    return _Chart(top, {"line": line, "dots": dots})
