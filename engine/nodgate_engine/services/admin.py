"""What admins do: throw the switches, set a policy's mode, see how policies and cards fare, and send a test card."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from nodgate_engine import trial
from nodgate_engine.access import Principal, authorize, teams_for
from nodgate_engine.approvals import deliveries, external_resume, modes, queries
from nodgate_engine.approvals.deliveries import Undelivered
from nodgate_engine.approvals.policy import Mode, Rules
from nodgate_engine.approvals.queries import History, Tally
from nodgate_engine.runs import mode_changes
from nodgate_engine.runs.mode_changes import ModeChange
from nodgate_engine.services.switches import SwitchCommands
from nodgate_engine.store import Tx
from nodgate_engine.trial import TrialProgress, TrialRun


class Overview(NamedTuple):
    history: History
    most_counted: int
    """How many requests `history` counts at most."""
    overridden: set[str]
    """The policies whose mode is not the file's."""
    mode_requests: dict[str, str]
    """For each policy that an admin has asked to loosen, the id of that open request."""
    external_resume: bool
    teams_without_chat: list[str]
    """Of their own teams, those whose admins have turned external resume off."""


class ModeSet(NamedTuple):
    mode: Mode
    """The one in force."""
    request_id: str | None
    """The request that must be approved before a looser mode is set."""


class Admin(SwitchCommands):
    async def set_mode(self, principal: Principal, change: ModeChange) -> ModeSet:
        """Override a policy's mode. From the console, a looser one must be approved first."""
        authorize(principal, "team.manage")

        def write(tx: Tx) -> ModeSet:
            config = self._core.config
            request_id = mode_changes.change(tx, config, principal.actor, change)
            return ModeSet(modes.mode_of(tx, change.policy, config.rules.policies[change.policy]), request_id)

        return await self._store.write(write)

    async def overview(self, principal: Principal, starts: Sequence[float]) -> Overview:
        """How each of their teams' policies has fared in the periods that begin at `starts`."""
        authorize(principal, "audit.read")
        teams = teams_for(principal, "audit.read")
        rules = _with_policies_of(self._core.rules, teams)

        def read(tx: Tx) -> Overview:
            runs = {name: mode_changes.waiting(tx, name) for name in rules.policies}
            gates = {name: run.checkpoint.asking for name, run in runs.items() if run}
            return Overview(
                history=queries.decision_history(tx, rules, starts, teams),
                most_counted=queries.MOST_COUNTED,
                overridden={name for name, policy in rules.policies.items() if modes.override_of(tx, name, policy)},
                mode_requests={name: gate.request_id for name, gate in gates.items() if gate},
                external_resume=external_resume.in_force(tx, rules).external_resume,
                teams_without_chat=[team for team in external_resume.teams_off(tx) if teams is None or team in teams],
            )

        return await self._store.read(read)

    async def tallies(self, principal: Principal, seconds: float) -> list[Tally]:
        """Each policy's decisions in the last so many seconds."""
        authorize(principal, "audit.read")
        teams = teams_for(principal, "audit.read")
        rules = _with_policies_of(self._core.rules, teams)
        return await self._store.read(lambda tx: queries.tallies(tx, rules, tx.now - seconds, teams))

    async def undelivered_cards(self, principal: Principal, *, skip: int, most: int) -> list[Undelivered]:
        authorize(principal, "team.manage")
        teams = teams_for(principal, "team.manage")
        return await self._store.read(lambda tx: deliveries.list_undelivered(tx, skip=skip, most=most, teams=teams))

    async def retry_delivery(self, principal: Principal, delivery_id: str) -> None:
        authorize(principal, "team.manage")
        teams = teams_for(principal, "team.manage")
        await self._store.write(lambda tx: deliveries.try_again(tx, principal.actor, delivery_id, teams))

    async def start_trial(self, principal: Principal, policy: str | None, text: str, seconds: float) -> TrialRun:
        """Open a request with no action behind it. With no `policy`, the likeliest one to reach chat is used."""
        authorize(principal, "gateway.manage")
        return await self._store.write(lambda tx: trial.start_trial(tx, self._core.config, policy, text, seconds))

    async def trial_progress(self, principal: Principal, run: TrialRun) -> TrialProgress:
        authorize(principal, "gateway.manage")
        return await self._store.read(lambda tx: trial.progress(tx, run))

    async def end_trial(self, principal: Principal, run: TrialRun) -> None:
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: trial.end(tx, self._core.config, run, principal.actor))


def _with_policies_of(rules: Rules, teams: Collection[str] | None) -> Rules:
    if teams is None:
        return rules
    return replace(rules, policies={name: each for name, each in rules.policies.items() if each.team in teams})
