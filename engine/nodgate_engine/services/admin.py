"""What admins do: throw the switches, set a policy's mode, see how policies and cards fare, and send a test card."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nodgate_engine import audit, trial
from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import chat_switch, deliveries, external_resume, modes, queries
from nodgate_engine.approvals.deliveries import Undelivered
from nodgate_engine.approvals.policy import Mode
from nodgate_engine.approvals.queries import History, Tally
from nodgate_engine.operations import send
from nodgate_engine.runs import mode_changes
from nodgate_engine.runs.mode_changes import ModeChange
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.trial import TrialProgress, TrialRun


class Switches(NamedTuple):
    writes_paused: bool
    external_resume: bool
    last_writes_change: dict[str, Any] | None
    """The audit entry of the last time that the switch was thrown."""
    last_external_resume_change: dict[str, Any] | None


class Overview(NamedTuple):
    history: History
    most_counted: int
    """How many requests `history` counts at most."""
    overridden: set[str]
    """The policies whose mode is not the file's."""
    mode_requests: dict[str, str]
    """For each policy that an admin has asked to loosen, the id of that open request."""
    writes_paused: bool
    external_resume: bool


class ModeSet(NamedTuple):
    mode: Mode
    """The one in force."""
    request_id: str | None
    """The request that must be approved before a looser mode is set."""


class Admin(Service):
    async def switches(self, principal: Principal) -> Switches:
        authorize(principal, "gateway.manage")

        def read(tx: Tx) -> Switches:
            return Switches(
                writes_paused=send.is_paused(tx),
                external_resume=external_resume.in_force(tx, self._core.rules).external_resume,
                last_writes_change=_last_entry(tx, "writes"),
                last_external_resume_change=_last_entry(tx, "external_resume"),
            )

        return await self._store.read(read)

    async def pause_writes(self, principal: Principal, reason: str) -> None:
        """Stop all writes, across restarts. People can still decide."""
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: send.pause_writes(tx, principal.actor, reason))

    async def resume_writes(self, principal: Principal, reason: str) -> None:
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: send.resume_writes(tx, principal.actor, reason))

    async def turn_external_resume_off(self, principal: Principal, reason: str) -> None:
        """Stop chat and outside systems from deciding, and void their votes on open requests."""
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: chat_switch.turn_off(tx, principal.actor, reason))

    async def turn_external_resume_on(self, principal: Principal, reason: str) -> None:
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: chat_switch.lift(tx, self._core.rules, principal.actor, reason))

    async def set_mode(self, principal: Principal, change: ModeChange) -> ModeSet:
        """Override a policy's mode. From the console, a looser one must be approved first."""
        authorize(principal, "gateway.manage")

        def write(tx: Tx) -> ModeSet:
            config = self._core.config
            request_id = mode_changes.change(tx, config, principal.actor, change)
            return ModeSet(modes.mode_of(tx, change.policy, config.rules.policies[change.policy]), request_id)

        return await self._store.write(write)

    async def overview(self, principal: Principal, starts: Sequence[float]) -> Overview:
        """How each policy has fared in the periods that begin at `starts`, and the state of the switches."""
        authorize(principal, "audit.read")
        rules = self._core.rules

        def read(tx: Tx) -> Overview:
            runs = {name: mode_changes.waiting(tx, name) for name in rules.policies}
            gates = {name: run.checkpoint.asking for name, run in runs.items() if run}
            return Overview(
                history=queries.decision_history(tx, rules, starts),
                most_counted=queries.MOST_COUNTED,
                overridden={name for name, policy in rules.policies.items() if modes.override_of(tx, name, policy)},
                mode_requests={name: gate.request_id for name, gate in gates.items() if gate},
                writes_paused=send.is_paused(tx),
                external_resume=external_resume.in_force(tx, rules).external_resume,
            )

        return await self._store.read(read)

    async def tallies(self, principal: Principal, seconds: float) -> list[Tally]:
        """Each policy's decisions in the last so many seconds."""
        authorize(principal, "audit.read")
        return await self._store.read(lambda tx: queries.tallies(tx, self._core.rules, tx.now - seconds))

    async def undelivered_cards(self, principal: Principal, *, skip: int, most: int) -> list[Undelivered]:
        authorize(principal, "gateway.manage")
        return await self._store.read(lambda tx: deliveries.list_undelivered(tx, skip=skip, most=most))

    async def retry_delivery(self, principal: Principal, delivery_id: str) -> None:
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: deliveries.try_again(tx, principal.actor, delivery_id))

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


def _last_entry(tx: Tx, kind: str) -> dict[str, Any] | None:
    return next(iter(audit.search(tx, audit.SearchQuery(kind), most=1).entries), None)
