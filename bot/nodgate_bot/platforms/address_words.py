"""Who a policy's entry means, and where a card goes, in words."""

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.words import Words
from nodgate_engine.approvals.policy import Policy, Rules, role_in
from nodgate_engine.people import Address
from nodgate_engine.teams import UNNAMED

_MOST_NAMED = 12


class AddressWords:
    def __init__(self, rules: Rules, say: Words) -> None:
        self._rules = rules
        self.say = say

    def people(self, entry: str, team: str) -> str:
        """For a person, an account, a role or a group."""
        if (role := role_in(entry)) is not None:
            holders = [self._rules.name_of(each.key) for each in self._rules.people_named_by(entry, team)]
            names = self.listed(holders[:_MOST_NAMED]) or self.say("who.nobody")
            if len(holders) > _MOST_NAMED:
                names = self.say("who.more", names=names, count=len(holders) - _MOST_NAMED)
            return self.say("who.role", role=role, names=names)
        address = Address.parse(entry)
        if address and address.is_group:
            return self.say(f"who.{address.kind}", platform=self._label(address.platform), name=self._name(address))
        return self._rules.name_of(entry)

    def place(self, written: str) -> str:
        """For an entry of `notify`, or where a report goes."""
        address = Address.parse(written)
        if address is None or "{{" in written:
            return self.say("where.worked-out")
        if address.is_group:
            return self.people(written, UNNAMED)
        if address.platform == "connector":
            return self.say("where.connector", name=address.id)
        platform = self._label(address.platform)
        if address.id == "approvers":
            return self.say("where.approvers", platform=platform)
        if self._rules.identify(written).listed:
            return self.say("where.person", name=self._rules.name_of(written), platform=platform)
        return self.say("where.chat" if address.kind else "where.other", platform=platform, name=self._name(address))

    def places(self, policy: Policy) -> list[str]:
        """Empty if its requests wait in the console alone."""
        usual = [f"{platform}:approvers" for platform in self._rules.platforms]
        return [self.place(each) for each in (usual if policy.notify is None else policy.notify)]

    def listed(self, names: list[str]) -> str:
        return self.say("who.separator").join(names)

    def _label(self, platform: str) -> str:
        return self.say.translate(PLATFORMS[platform].label) if platform in PLATFORMS else platform

    def _name(self, address: Address) -> str:
        name = self._rules.known_names.get(str(address))
        return f"“{name}”" if name else address.id
