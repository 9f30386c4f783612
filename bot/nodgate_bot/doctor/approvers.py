"""Whether each person, account and group in the configuration is someone whose tap would count."""

from collections.abc import AsyncIterator

from nodgate_bot.doctor.findings import Checkup, Finding, fault, from_message, ok, warning
from nodgate_engine.errors import Unavailable
from nodgate_engine.people import is_group, platform_of
from nodgate_engine.ports import Directory

_STANDINGS = {
    "deactivated": ("is deactivated", "activate the account, or remove it"),
    "never-activated": ("was never activated", "have its owner sign in to it, or remove it"),
    "guest": ("is a guest", "make them a full member, or remove the account"),
    "bot": ("is a bot", "name a person's account"),
    "outsider": ("belongs to another organisation", "name an account in your own"),
}
_UNKNOWN = {
    "slack": ("is unknown to Slack", "copy the member id from their profile"),
    "wecom": (
        "is unknown to WeCom, or outside the app's visible range",
        "correct the userid, or add the member to the app's visible range (可见范围)",
    ),
}
_PATIENCE = 3


async def check_approvers(visit: Checkup, platform: str, directory: Directory) -> AsyncIterator[Finding]:
    check, sound = f"{platform}.approvers", 0
    for entry, where in _entries(visit).items():
        if platform_of(entry) != platform:
            continue
        finding = await _patiently(check, directory, entry, f"`{entry}` ({where})")
        sound += finding is None
        if finding:
            yield finding
    if sound:
        yield ok(check, f"{sound} account(s) and group(s) resolve")


def _entries(visit: Checkup) -> dict[str, str]:
    config = visit.config
    entries = {account: f"people.{name}" for name, person in config.people.items() for account in person.accounts}
    for name, policy in config.policies.items():
        for entry in (*policy.escalation, *(each for stage in policy.all_stages for each in stage.approvers)):
            if ":" in entry:
                entries.setdefault(entry, f"policies.{name}")
    direct = [f"slack:{each}" for each in visit.places("slack") if each.startswith(("U", "W"))]
    for account in (*direct, *(f"wecom:{each}" for each in visit.places("wecom"))):
        entries.setdefault(account, "notify")
    return entries


async def _patiently(check: str, directory: Directory, entry: str, label: str) -> Finding | None:
    """A directory gives up within a tap's deadline, which one slow answer can pass."""
    for _ in range(_PATIENCE):
        try:
            return await (_group if is_group(entry) else _account)(check, directory, entry, label)
        except Unavailable as error:
            problem = str(error)
    return from_message(check, f"{label} could not be looked up: {problem}", "run doctor again in a minute")


async def _account(check: str, directory: Directory, account: str, label: str) -> Finding | None:
    status = (await directory.standing(account)).status
    if status == "active":
        return None
    cause, fix = _STANDINGS.get(status) or _UNKNOWN[platform_of(account)]
    return fault(check, f"{label} {cause}", fix)


async def _group(check: str, directory: Directory, group: str, label: str) -> Finding | None:
    members = sorted(await directory.members(group))
    if not members:
        return fault(
            check, f"{label} does not exist, or has no member that the app can see", "correct its id, or add members"
        )
    for member in members:
        if not is_group(member) and (await directory.standing(member)).status == "active":
            return None
    if any(map(is_group, members)):
        return warning(check, f"{label} rests on a department, which is not listed", "prove it with `doctor --send`")
    return fault(check, f"{label} has no active full member", "add one to the group")
