"""Doctor's check that a platform's directory knows each account and group that the configuration names."""

from collections.abc import AsyncIterator, Iterable

from nodgate_bot.config import Config
from nodgate_bot.doctor.findings import RUN_AGAIN, Checkup, Finding, fault, from_message, ok, warning
from nodgate_engine.errors import Unavailable
from nodgate_engine.people import Address, AddressKind, is_group, platform_of
from nodgate_engine.ports import Directory

_LOOKUP_TRIES = 3
_INACTIVE = {
    "deactivated": ("is deactivated", "activate the account, or remove it"),
    "never-activated": ("was never activated", "have its owner sign in to it, or remove it"),
    "guest": ("is a guest", "make them a full member, or remove the account"),
    "bot": ("is a bot", "name a person's account"),
    "outsider": ("belongs to another organisation", "name an account in your own"),
}


async def check_approvers(
    checkup: Checkup,
    platform: str,
    directory: Directory,
    *,
    notified: Iterable[str],
    unknown: tuple[str, str],
    group_kinds: Iterable[AddressKind] = (),
) -> AsyncIterator[Finding]:
    """Whether a tap would count from each of the platform's accounts and groups that the configuration names.

    `notified` holds the ids of the accounts among `Checkup.places`.
    `unknown` is the cause and the fix for an account that the directory does not have.
    `group_kinds` holds the kinds of group to which a report can go.
    """
    entries = _named_approvers(checkup.config)
    for each in notified:
        entries.setdefault(str(Address(platform, "", each)), "notify, or a workflow")
    for kind in group_kinds:
        for each in checkup.places(platform, kind):
            entries.setdefault(str(Address(platform, kind, each)), "a workflow")
    check = f"{platform}.approvers"
    resolved = 0
    for entry, where in entries.items():
        if platform_of(entry) != platform:
            continue
        if finding := await _look_up(checkup, check, directory, entry, f"`{entry}` ({where})", unknown):
            yield finding
        else:
            resolved += 1
    if resolved:
        yield ok(check, f"{resolved} account(s) and group(s) resolve")


def _named_approvers(config: Config) -> dict[str, str]:
    """Each account and group, with the first entry of the file that names it."""
    entries = {account: f"people.{name}" for name, person in config.people.items() for account in person.accounts}
    for name, policy in config.policies.items():
        for entry in (*policy.escalation, *policy.stage_approvers):
            if Address.parse(entry):
                entries.setdefault(entry, f"policies.{name}")
    for entry in (entry for each in config.starters.values() for entry in each if Address.parse(entry)):
        entries.setdefault(entry, "starters")
    return entries


async def _look_up(
    checkup: Checkup, check: str, directory: Directory, entry: str, label: str, unknown: tuple[str, str]
) -> Finding | None:
    """It is tried several times, as a directory gives up within a tap's deadline, which one slow answer can pass."""
    for _ in range(_LOOKUP_TRIES):
        try:
            if is_group(entry):
                return await _check_group(checkup, check, directory, entry, label)
            status = (await directory.account_status(entry)).status
        except Unavailable as error:
            problem = str(error)
            continue
        if status == "active":
            return None
        cause, fix = _INACTIVE.get(status, unknown)
        return fault(check, f"{label} {cause}", fix)
    return from_message(check, f"{label} could not be looked up: {problem}", RUN_AGAIN)


async def _check_group(checkup: Checkup, check: str, directory: Directory, group: str, label: str) -> Finding | None:
    members = sorted(await directory.members(group))
    if not members:
        return fault(
            check, f"{label} does not exist, or has no member that the app can see", "correct its id, or add members"
        )
    rules = checkup.config.rules
    most_votes = max(sum(stage.quorum for stage in policy.all_stages) for policy in rules.policies.values())
    active: dict[str, str] = {}
    for member in members:
        if len(active) == most_votes:
            return None
        if not is_group(member) and (await directory.account_status(member)).status == "active":
            active[rules.identify(member).key] = member
    if any(map(is_group, members)):
        fix = "prove it with `doctor --send`"
        return None if active else warning(check, f"{label} rests on a department, which is not listed", fix)
    if not active:
        return fault(check, f"{label} has no active full member", "add one to the group")
    checkup.group_members[group] = list(active.values())
    return None
