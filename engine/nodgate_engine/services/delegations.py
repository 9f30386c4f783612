"""Delegating a vote. A delegation belongs to each team under whose policies it hands one over."""

from collections.abc import Sequence

from nodgate_engine.access import Principal, Resource, authorize, may, teams_for
from nodgate_engine.approvals import delegations, queries
from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.approvals.policy import Policy
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Forbidden, Invalid, NotFound
from nodgate_engine.messages import message
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.teams import UNNAMED


class Delegations(Service):
    async def visible(self, principal: Principal) -> list[Delegation]:
        """The delegations in force that they may see, each with only the policies that they may know of."""
        authorize(principal, "delegation.read")
        seen = (self._as_seen_by(principal, each) for each in await self._store.read(delegations.active))
        return [each for each in seen if each]

    async def own(self, principal: Principal) -> list[Delegation]:
        """The delegations in force that they gave or hold."""
        authorize(principal, "account.use")
        return [each for each in await self._store.read(delegations.active) if _is_party_to(principal, each)]

    async def policies(self, principal: Principal) -> list[str]:
        """Those that they may name in a delegation. Under a team's, they must be able to vote or be on its staff."""
        authorize(principal, "delegation.change")
        rules = self._core.rules
        team = principal.key_team
        staff_of = teams_for(principal, "team.read")
        if team is not None:
            return [name for name in rules.policies if rules.teams.has_policy(team, name)]
        person = principal.person
        if not rules.teams.named or staff_of is None or person is None:
            return list(rules.policies)

        def read(tx: Tx, lookups: Lookups) -> list[str]:
            voting = queries.policies_of(rules, lookups, person, with_escalation=True)
            return [name for name, policy in rules.policies.items() if name in voting or policy.team in staff_of]

        return await self._core.directory.read(read)

    async def grant(
        self, principal: Principal, grantor: str, delegate: str, seconds: float, policies: Sequence[str] = ()
    ) -> Delegation:
        """Let `delegate` vote in `grantor`'s place. With no `policies`, under all, or all of the key's team."""
        offered = await self.policies(principal)
        rules = self._core.rules
        if unknown := set(policies) - set(offered):
            raise Invalid(message("there is no policy `{policy}`", policy=min(unknown)))
        if principal.key and rules.teams.named and not policies:
            if not offered:  # and none would stand for all
                raise Invalid("this key's team has no policy; delegate in the console")
            policies = offered

        def write(tx: Tx) -> Delegation:
            tx.lock_name(f"delegations of {grantor}")
            for replaced in delegations.active(tx):
                if (replaced.grantor, replaced.delegate) == (grantor, delegate):
                    self._require_in_team_of_key(principal, replaced)
            return delegations.grant(tx, rules, principal.actor, grantor, delegate, seconds, policies)

        return await self._store.write(write)

    async def revoke(self, principal: Principal, delegation_id: str) -> None:
        """End a delegation. An admin in the console may end anyone's."""
        authorize(principal, "delegation.change")

        def end(tx: Tx) -> None:
            for each in delegations.active(tx):
                if each.id == delegation_id:
                    if principal.key and principal.key_team not in self._teams_of(each):
                        raise NotFound(message("there is no delegation {delegation} in force", delegation=each.id))
                    self._require_in_team_of_key(principal, each)
            delegations.revoke(tx, self._core.rules, principal.actor, delegation_id)

        await self._store.write(end)

    async def revoke_own(self, principal: Principal, delegation_id: str) -> None:
        """End a delegation that they gave. Anyone else's is NotFound."""
        authorize(principal, "account.use")
        grantor = principal.person.key if principal.person else None

        def end(tx: Tx) -> None:
            if not any(each.id == delegation_id and each.grantor == grantor for each in delegations.active(tx)):
                raise NotFound(message("you have no such delegation"))
            delegations.revoke(tx, self._core.rules, principal.actor, delegation_id)

        await self._store.write(end)

    def _as_seen_by(self, principal: Principal, delegation: Delegation) -> Delegation | None:
        involved = _is_party_to(principal, delegation)
        seen = {
            team
            for team in self._teams_of(delegation)
            if may(principal, "delegation.read", Resource("delegation", team=team, involves_person=involved))
        }
        policies = tuple(name for name in delegation.policies if principal.teams.of_policy(name) in seen)
        return delegation.model_copy(update={"policies": policies}) if seen else None

    def _require_in_team_of_key(self, principal: Principal, delegation: Delegation) -> None:
        if principal.key and self._teams_of(delegation) != {principal.key_team}:
            raise Forbidden("their present delegation reaches beyond this key's team; change it in the console")

    def _teams_of(self, delegation: Delegation) -> set[str]:
        """Those under whose policies it hands a vote over. The grantor may be in any group, as far as is known here."""
        rules = self._core.rules
        if delegation.policies:
            return {rules.teams.of_policy(name) for name in delegation.policies}
        grantor = rules.identify(delegation.grantor)

        def may_name_grantor(policy: Policy) -> bool:
            entries = policy.all_approvers
            return policy.uses_groups or bool(Approvers.before_any_request(rules, policy, None).basis(grantor, entries))

        return {policy.team for policy in rules.policies.values() if may_name_grantor(policy)} or {UNNAMED}


def _is_party_to(principal: Principal, delegation: Delegation) -> bool:
    return principal.person is not None and principal.person.key in (delegation.grantor, delegation.delegate)
