"""The emergency switches: the pause and external resume, for the whole gateway or for one team.

Wherever a `team` is None, the whole gateway is meant.
"""

from typing import Any, NamedTuple

from nodgate_engine import audit, pauses
from nodgate_engine.access import Action, Principal, authorize, teams_for
from nodgate_engine.approvals import chat_switch, external_resume, paused_cards
from nodgate_engine.approvals.external_resume import TurnedOff
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import Forbidden, NotFound
from nodgate_engine.messages import message
from nodgate_engine.operations import send
from nodgate_engine.pauses import Pause
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx, in_flight
from nodgate_engine.teams import UNNAMED
from nodgate_engine.workflow.document import suggestion


class TeamSwitches(NamedTuple):
    pause: Pause | None
    chat_off: TurnedOff | None
    distrusted: bool
    """The asker signed in through a chat account, and so cannot lift either."""


class SwitchState(NamedTuple):
    """The two switches of one team or of the gateway, leaving aside any others that hold it."""

    pause: Pause | None
    is_chat_off: bool
    distrusted: bool


class Switches(NamedTuple):
    writes_paused: bool
    external_resume: bool
    last_writes_change: dict[str, Any] | None
    """The audit entry of the last time that the gateway's switch was thrown. Only its admins are told."""
    last_external_resume_change: dict[str, Any] | None
    teams: dict[str, TeamSwitches]
    """Those that the asker manages. Empty without `teams`."""


class SwitchCommands(Service):
    async def switches(self, principal: Principal) -> Switches:
        authorize(principal, "team.manage")
        rules = self._core.rules
        runs_the_gateway = teams_for(principal, "team.manage") is None

        def read(tx: Tx) -> Switches:
            paused = pauses.by_team(tx)
            off = external_resume.teams_off(tx)
            managed = _managed_teams(tx, rules, principal)
            shown = [team for team in managed if rules.teams.named or team in paused or team in off]
            return Switches(
                writes_paused=send.is_paused(tx),
                external_resume=external_resume.in_force(tx, rules).external_resume,
                last_writes_change=audit.last_of_gateway(tx, "writes") if runs_the_gateway else None,
                last_external_resume_change=audit.last_of_gateway(tx, "external_resume") if runs_the_gateway else None,
                teams={
                    team: TeamSwitches(
                        paused.get(team),
                        off.get(team),
                        _is_distrusted(tx, rules, principal, team),
                    )
                    for team in shown
                },
            )

        return await self._store.read(read)

    async def switch_state(self, principal: Principal, team: str | None) -> SwitchState:
        authorize(principal, _action_for(team))
        rules = self._core.rules

        def read(tx: Tx) -> SwitchState:
            _require_managed(tx, rules, principal, team)
            distrusted = _is_distrusted(tx, rules, principal, team)
            return SwitchState(pauses.own(tx, team), external_resume.is_off(tx, team), distrusted)

        return await self._store.read(read)

    async def pauses_affecting(self, principal: Principal) -> list[Pause]:
        """The gateway's pause, and those of the teams in which they have a role or are named as an approver."""
        authorize(principal, "account.use")
        rules = self._core.rules
        staff_of = teams_for(principal, "team.read")

        def is_affected(team: str) -> bool:
            if staff_of is None or team in staff_of:
                return True
            own = (policy for policy in rules.policies.values() if policy.team == team)
            return any(external_resume.names_as_approver(rules, policy, principal.actor.principal) for policy in own)

        def read(tx: Tx) -> list[Pause]:
            of_teams = [pause for team, pause in pauses.by_team(tx).items() if is_affected(team)]
            return [*filter(None, [pauses.of_gateway(tx)]), *of_teams]

        return await self._store.read(read)

    async def pause_writes(self, principal: Principal, reason: str, team: str | None = None) -> None:
        """Stop writes, across restarts. People can still decide. Once this has returned, no further write begins."""
        authorize(principal, _action_for(team))
        rules = self._core.rules

        def write(tx: Tx) -> None:
            _require_managed(tx, rules, principal, team)
            send.pause_writes(tx, principal.actor, rules.redact(reason), team)

        await self._store.write(write)
        await in_flight.wait_out(self._store)
        await self._redraw_cards(team)

    async def resume_writes(self, principal: Principal, reason: str, team: str | None = None) -> None:
        """Lift one pause. Another may still hold the same writes."""
        authorize(principal, _action_for(team))
        rules = self._core.rules

        def write(tx: Tx) -> None:
            _require_managed(tx, rules, principal, team)
            if _is_distrusted(tx, rules, principal, team):
                raise Forbidden(
                    message("a sign-in through a chat account cannot lift a pause while external resume is off")
                )
            send.resume_writes(tx, principal.actor, reason, team)

        await self._store.write(write)
        await self._redraw_cards(team)

    async def turn_external_resume_off(self, principal: Principal, reason: str, team: str | None = None) -> None:
        """Stop chat and outside systems from deciding, and void their votes on open requests."""
        authorize(principal, _action_for(team))
        rules = self._core.rules

        def write(tx: Tx) -> None:
            _require_managed(tx, rules, principal, team)
            if team is None:
                chat_switch.turn_off(tx, principal.actor, reason)
            else:
                chat_switch.turn_off_for_team(tx, rules, principal.actor, rules.redact(reason), team)

        await self._store.write(write)

    async def turn_external_resume_on(self, principal: Principal, reason: str, team: str | None = None) -> None:
        authorize(principal, _action_for(team))
        rules = self._core.rules

        def write(tx: Tx) -> None:
            _require_managed(tx, rules, principal, team)
            chat_switch.lift(tx, rules, principal.actor, reason, team)

        await self._store.write(write)

    async def _redraw_cards(self, team: str | None) -> None:
        """In a transaction of its own: it finds the cards that came in meanwhile, and many cannot delay the switch."""
        await self._store.write(lambda tx: paused_cards.redraw(tx, team))


def _action_for(team: str | None) -> Action:
    return "gateway.manage" if team is None else "team.manage"


def _is_distrusted(tx: Tx, rules: Rules, principal: Principal, team: str | None) -> bool:
    return external_resume.distrusts(tx, rules, principal.actor, teams=() if team is None else [team])


def _managed_teams(tx: Tx, rules: Rules, principal: Principal) -> list[str]:
    """For the gateway's admins, this includes a team that left the file with a switch still thrown."""
    managed = teams_for(principal, "team.manage")
    known = dict.fromkeys([*rules.teams.named, UNNAMED, *pauses.by_team(tx), *external_resume.teams_off(tx)])
    return [team for team in known if managed is None or team in managed]


def _require_managed(tx: Tx, rules: Rules, principal: Principal, team: str | None) -> None:
    managed = _managed_teams(tx, rules, principal)
    if team is not None and team not in managed:
        raise NotFound(message("there is no team `{team}`{hint}", team=team[:100], hint=suggestion(team, managed)))
