"""Doctor's checks that each policy's requests could be seen and approved, by the people who are really there."""

from collections.abc import Iterator

from nodgate_bot.config import Config
from nodgate_bot.doctor.findings import Checkup, Finding, fault, ok, warning
from nodgate_engine.approvals.policy import Policy, has_enough_voters
from nodgate_engine.people import Person, is_group, platform_of

_NAMES_SHOWN = 10


def check_policies(checkup: Checkup) -> Iterator[Finding]:
    """After the platforms' checks, which list the groups."""
    policies = checkup.config.rules.policies
    findings = [finding for name, policy in policies.items() for finding in _check_policy(checkup, name, policy)]
    yield from findings or [ok("policies", "each approver who is listed has a way to answer")]


def _check_policy(checkup: Checkup, name: str, policy: Policy) -> Iterator[Finding]:
    config = checkup.config
    check = f"policies.{name}"
    entries = policy.all_approvers
    people = {person.key: person for entry in entries for person in _people_in(checkup, policy, entry) or ()}
    shut_out = []
    if not policy.signed_in_within:  # who can meet that is among the checks of sign-in
        shut_out = sorted(key for key, person in people.items() if not _can_answer(config, name, person))
    possible_voters: list[list[str]] = []
    for stage in policy.all_stages:
        found = [_people_in(checkup, policy, entry) for entry in (*stage.approvers, *policy.escalation)]
        if None not in found:  # of a group that could not be listed, nobody knows the size
            keys = {person.key for each in found for person in each or ()}
            possible_voters += [sorted(keys.difference(shut_out))] * stage.quorum
    can_be_met = has_enough_voters(possible_voters)
    if shut_out:
        detail = f"{', '.join(shut_out[:_NAMES_SHOWN])} can neither tap a card nor sign in to decide"
        account = "a chat account, " if config.rules.chat_decides(name) else ""
        fix = f"under `people`, give them {account}a `password_hash` or an `oidc` identity"
        is_fault = not can_be_met and policy.mode == "manual"
        yield fault(check, f"{detail}, so it cannot be met", fix) if is_fault else warning(check, detail, fix)
    elif not can_be_met:
        fix = "add members, or lower `quorum`"
        yield fault(check, "its groups have too few active members, as each vote needs a different person", fix)
    if config.platforms and policy.notify != () and not policy.places and not policy.uses_groups:
        reached = [platform for platform in config.platforms if policy.notifies_approvers_on(platform)]
        if not any(platform_of(account) in reached for person in people.values() for account in person.accounts):
            fix = "give its approvers chat accounts under `people`, or name a channel under `notify`"
            yield warning(check, "its cards reach nobody, so its requests show only in the console", fix)


def _people_in(checkup: Checkup, policy: Policy, entry: str) -> list[Person] | None:
    rules = checkup.config.rules
    if not is_group(entry):
        return rules.people_named_by(entry, policy.team)
    members = checkup.group_members.get(entry)
    return None if members is None else [rules.identify(member) for member in members]


def _can_answer(config: Config, policy_name: str, person: Person) -> bool:
    rules = config.rules
    platforms = {platform_of(account) for account in person.accounts} & config.platforms.keys()
    if platforms and rules.chat_decides(policy_name):
        return True
    with_sign_in = {*config.logins, *(provider.platform for provider in config.console.oidc.values())}
    if platforms & with_sign_in and (rules.chat_sign_in_decides or rules.resumes_externally(policy_name)):
        return True
    entry = config.people.get(person.key)
    if entry is None:
        return False
    through_a_system = not entry.systems.keys().isdisjoint(rules.policies[policy_name].systems)
    with_a_key = any(rules.person_deciding_with(key) == person.key for key in config.api_keys)
    return bool(entry.password_hash or entry.oidc) or through_a_system or with_a_key
