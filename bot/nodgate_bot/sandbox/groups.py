"""Fills the simulators with the accounts, places and groups that a configuration names."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from nodgate_bot.config import Config
from nodgate_bot.sandbox.platforms import SimulatedPlatform
from nodgate_engine.errors import Invalid
from nodgate_engine.people import Address
from nodgate_engine.workflow.document import suggestion


class Population:
    """Only a platform's directory knows who is in a group, so here the user says it, or members are made up."""

    def __init__(self, config: Config, platforms: Mapping[str, SimulatedPlatform]) -> None:
        self.made_up: dict[str, list[str]] = {}
        """The accounts in each group whose members are made up."""
        self._config = config
        self._platforms = {name: each for name, each in platforms.items() if name in config.platforms}
        self._numbers = itertools.count(1)
        for key, person in config.people.items():
            for address in self._simulated(person.accounts):
                platforms[address.platform].add_account(address.id, person.name or key)
        for address in self._simulated(list(_approvers(config))):
            if not address.is_group:
                platforms[address.platform].add_account(address.id, address.id)
        for address in self._simulated(list(_places(config))):
            platforms[address.platform].add_place(address)
        self.groups = [str(each) for each in self._simulated(list(_approvers(config))) if each.is_group]

    def set_members(self, group: str, members: Sequence[str]) -> None:
        """Each is a name under `people`, or an account on the group's platform."""
        if group not in self.groups:
            hint = suggestion(group, self.groups) or "; write it as the policy does"
            raise Invalid(f"no policy names the group `{group[:100]}`{hint}")
        address = Address.of(group)
        self._platforms[address.platform].set_members(address, [self._account(each, address) for each in members])
        self.made_up.pop(group, None)

    def make_up_members(self, group: str) -> None:
        """As many as the most demanding policy could need from it."""
        address = Address.of(group)
        platform = self._platforms[address.platform]
        votes = (
            sum(stage.quorum for stage in policy.all_stages if group in stage.approvers)
            for policy in self._config.policies.values()
        )
        ids = []
        for number in itertools.islice(self._numbers, max(1, *votes)):
            ids.append(platform.made_up_account(number))
            platform.add_account(ids[-1], f"Member {number}")
        platform.set_members(address, ids)
        self.made_up[group] = [str(Address(address.platform, "", each)) for each in ids]

    def _account(self, member: str, group: Address) -> str:
        people = self._config.people
        address = Address.parse(member)
        if address and address.platform == group.platform and not address.kind:
            self._platforms[group.platform].add_account(address.id, address.id)
            return address.id
        if member not in people:
            hint = suggestion(member, people) or f"; name one of `people`, or write `{group.platform}:ID`"
            raise Invalid(f"`{member[:100]}` cannot be in {group}{hint}")
        if not (ids := people[member].ids_on(group.platform)):
            raise Invalid(
                f"`{member}` cannot be in {group}; give them an account in `people.{member}.{group.platform}`"
            )
        return ids[0]

    def _simulated(self, entries: Sequence[str]) -> list[Address]:
        addresses = filter(None, map(Address.parse, dict.fromkeys(entries)))
        return [each for each in addresses if each.platform in self._platforms and each.id != "approvers"]


def _approvers(config: Config) -> Iterator[str]:
    for policy in config.policies.values():
        yield from policy.all_approvers
    for entries in config.starters.values():
        yield from entries


def _places(config: Config) -> Iterator[str]:
    for policy in config.policies.values():
        yield from policy.places
    yield from config.rules.operator_addresses
