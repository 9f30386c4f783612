"""What a gateway process does for itself: take a database into use, put rules in force, and report on its health."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import structlog
from sqlalchemy import select

from nodgate_engine import backup, gauges, key_rotation, retention, sessions
from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import chat_switch, deliveries, lifecycle, modes
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.floods import records as floods
from nodgate_engine.jobs import outages
from nodgate_engine.operations import send
from nodgate_engine.operations.cases import ALERT_JOB
from nodgate_engine.operations.send import HeldReplies
from nodgate_engine.runs import jobs, moved_switches, moves, records, withdrawals
from nodgate_engine.services import clock_steps
from nodgate_engine.services.core import Service
from nodgate_engine.sessions import SessionCheck
from nodgate_engine.store import Tx, rule_history, switches
from nodgate_engine.store.marker import Marker
from nodgate_engine.store.postgres import PostgresStore
from nodgate_engine.store.room import Room
from nodgate_engine.store.rule_history import RuleHistory, Sections
from nodgate_engine.values import dump_json, parse_json
from nodgate_engine.workflow.catalog import Workflow

_log = structlog.get_logger()

_KNOWN_NAMES = "config:names"


class NewRules(NamedTuple):
    """What the database must know of a configuration before this process puts it in force."""

    name: str
    """The replica's host and port."""
    place: str
    """Tells this replica from others, and is the same after a restart."""
    sections: Sections
    rules: Rules
    workflows: Collection[Workflow]
    names: Collection[str]
    """Of its people, keys, policies and so on."""
    refused: Sequence[str]
    """The places of the faults that kept a part of its files out of force."""
    session_holds: SessionCheck
    reload: dict[str, Any] | None = None
    """What a reload changed, for the audit log."""


class Joined(NamedTuple):
    known_names: set[str]
    """The names in every configuration so far."""
    behind: list[str]
    """The sections in which another replica has newer rules."""


class RolledBack(NamedTuple):
    sections: list[str]
    running: int
    behind: list[str]
    """The names of the running replicas that have other rules."""


class Replica(Service):
    @cached_property
    def _room(self) -> Room:
        return Room(self._store)

    @property
    def may_have_peers(self) -> bool:
        """SQLite has one process."""
        return isinstance(self._store, PostgresStore)

    def on_behind(self, catch_up: Callable[[], Awaitable[None]]) -> None:
        """Name what to call when a transaction finds newer rules. It reloads, if this replica's files have them."""
        self._core.guard.catch_up = catch_up

    async def watch_for_restores(self, principal: Principal, marker: Marker) -> None:
        """From here on, notice if the database is an older copy of itself. Call this before any job or request."""
        authorize(principal, "gateway.run")
        self._core.sender.held_replies = HeldReplies(marker.path)
        marker.check = lambda tx: self._check_for_restore(tx, marker)
        await self._store.write(marker.check)
        await self._store.write(marker.follow)

    async def watch_the_clock(self, principal: Principal) -> None:
        """From here on, mend the stored waits if the clock is set back, or has been. Call this before any job."""
        authorize(principal, "gateway.run")
        recorded = await self._store.read(clock_steps.last_recorded)
        self._store.latest = max(self._store.latest, recorded)
        self._core.worker.on_clock_set_back = clock_steps.set_back

    async def store_definitions(self, principal: Principal) -> None:
        """A run names its definition by hash, so the text must be stored before any run uses it."""
        authorize(principal, "gateway.run")
        await self._store.write(lambda tx: _keep_sources(tx, self._core.config.workflows.values()))

    async def join(self, principal: Principal, rules: NewRules) -> Joined:
        """Record the rules that this replica has read. The caller then adopts them at once, and calls `prepare`."""
        authorize(principal, "gateway.run")
        me = rule_history.Replica(
            owner=self._store.owner,
            place=rules.place,
            name=rules.name,
            sections=rules.sections,
            refused=list(rules.refused),
            key_ids=[key.id for key in self._core.config.keys],
        )

        def record(tx: Tx) -> Joined:
            _keep_sources(tx, rules.workflows)
            known = _remember_names(tx, rules.names)
            if rules.reload is not None:
                tx.audit("config.reloaded", None, **rules.reload)
            if not rule_history.join(tx, me):
                return Joined(known, rule_history.differing_sections(rules.sections, rule_history.load(tx).sections))
            sessions.sweep(tx, rules.session_holds)
            workflows = {each.id for each in rules.workflows}
            moves.move_live(tx, rules.rules, workflows)
            moved_switches.follow(tx, rules.rules, workflows)
            return Joined(known, [])

        joined = await self._store.write(record)
        self._core.adopt(replace(self._core.config, digest=rule_history.digest_of(rules.sections)))
        return joined

    async def prepare(self, principal: Principal) -> None:
        """Bring what is stored into line with the rules in force. Raises Behind if they are not the newest."""
        authorize(principal, "gateway.run")
        core = self._core
        await self.store_definitions(principal)
        await core.store.write(key_rotation.move_to_first_key)
        await self._move_runs()
        await core.sender.record_held_replies()
        await core.guard.write(lambda tx: withdrawals.queue_withdrawals(tx, core.config))
        await core.store.write(deliveries.retry_failed)
        await core.guard.write(lambda tx: lifecycle.review_open_requests(tx, core.rules))
        await core.guard.write(lambda tx: modes.end_outdated_overrides(tx, core.rules))
        await core.guard.write(lambda tx: chat_switch.follow_configuration(tx, core.rules))
        await core.store.write(lambda tx: jobs.queue_schedules(tx, core.config))
        await core.store.write(lambda tx: retention.schedule_sweep(tx, core.config))

    async def resume(self, principal: Principal, session_holds: SessionCheck) -> None:
        """Do what was left undone while this replica was behind, now that the others have come back to its rules."""
        authorize(principal, "gateway.run")
        await self._core.guard.write(lambda tx: sessions.sweep(tx, session_holds))
        await self.prepare(principal)
        await self._core.guard.write(deliveries.redraw_open)

    async def redraw_open_cards(self, principal: Principal) -> None:
        authorize(principal, "gateway.run")
        await self._store.write(deliveries.redraw_open)

    async def platform_returned(self, principal: Principal, platform: str) -> None:
        """It can be reached again, so the cards and alerts that failed meanwhile go now."""
        authorize(principal, "gateway.run")

        def wake(tx: Tx) -> None:
            for flood_id in outages.waiting(tx, platform, floods.FLOOD_JOB):
                floods.retry_now(tx, flood_id)
            outages.wake(tx, platform, (deliveries.CARD_JOB, ALERT_JOB))

        await self._store.write(wake)

    async def sections_behind(self, principal: Principal, own: Callable[[], Sections]) -> list[str]:
        """The sections in which another replica has newer rules, after a try at catching up."""
        authorize(principal, "gateway.run")

        def missed(tx: Tx) -> list[str]:
            if not rule_history.is_behind(tx, self._core.config.digest):
                return []
            return rule_history.differing_sections(own(), rule_history.load(tx).sections)

        if not await self._store.read(missed):
            return []
        await self._core.guard.catch_up()
        return await self._store.read(missed)

    async def newest_sections(self, principal: Principal) -> Sections:
        authorize(principal, "gateway.run")
        return (await self._store.read(rule_history.load)).sections

    async def has_joined(self, principal: Principal, sections: Sections) -> bool:
        """Whether the database knows this process by these rules. An older copy of it may have forgotten."""
        authorize(principal, "gateway.run")
        order = await self._store.read(rule_history.load)
        return any(each.owner == self._store.owner and each.sections == sections for each in order.replicas)

    async def known_names(self, principal: Principal) -> set[str]:
        authorize(principal, "gateway.run")
        return await self._store.read(known_names)

    async def peers(self, principal: Principal) -> RuleHistory:
        """The newest rules, and the other replicas that are running."""
        authorize(principal, "gateway.run")

        def read(tx: Tx) -> RuleHistory:
            order = rule_history.load(tx)
            others = rule_history.running_replicas(tx, order, self._store.owner) if tx.on_postgres else []
            return order.model_copy(update={"replicas": others})

        return await self._store.read(read)

    async def leave(self, principal: Principal) -> None:
        authorize(principal, "gateway.run")
        await self._store.write(lambda tx: rule_history.leave(tx, self._store.owner))

    async def roll_back(self, principal: Principal, sections: Sections) -> RolledBack:
        """Take an admin's word that these rules are the newest."""
        authorize(principal, "gateway.manage")

        def record(tx: Tx) -> RolledBack:
            changed = rule_history.roll_back(tx, sections, principal.actor)
            running = rule_history.running_replicas(tx, rule_history.load(tx), self._store.owner)
            return RolledBack(changed, len(running), [each.name for each in running if each.sections != sections])

        return await self._store.write(record)

    async def ping(self, principal: Principal) -> None:
        """Raises Unavailable unless the database answers, and can be written."""
        authorize(principal, "gateway.run")
        await self._store.read(lambda tx: tx.execute(select(1)).scalar())
        await self._room.require()

    async def writes_paused(self, principal: Principal) -> bool:
        authorize(principal, "gateway.run")
        return await self._store.read(send.is_paused)

    async def gauges_by_team(self, principal: Principal) -> dict[str, dict[str, float]]:
        """Nothing without `teams`."""
        authorize(principal, "gateway.run")
        teams = self._core.rules.teams
        return await self._store.read(lambda tx: gauges.by_team(tx, teams.names)) if teams.named else {}

    async def gauges(self, principal: Principal) -> dict[str, float]:
        authorize(principal, "gateway.run")
        return await self._store.read(gauges.read)

    async def _move_runs(self) -> None:
        core = self._core
        config = core.config
        for move in await self._store.read(lambda tx: moves.pending(tx, config.rules, config.workflows)):
            after: str | None = ""
            while after is not None and core.config is config:  # newer rules have a `prepare` of their own
                after = await core.guard.write(partial(moves.move_some, rules=config.rules, move=move, after=after))
        for batch in await self._store.read(lambda tx: moves.misfiled_decisions(tx, config.rules)):
            if core.config is config:
                await core.guard.write(partial(moves.refile_decisions, batch=batch))

    def _check_for_restore(self, tx: Tx, marker: Marker) -> None:
        sign = backup.detect_copy(tx, self._core.config, marker)

        def tell(committed: bool) -> None:
            if committed:
                fix = "see what is unfinished with `nodgate list`, then run `nodgate pause --lift`"
                _log.error("database.restored", problem=f"the database is taken for a restored copy, as {sign}; {fix}")

        if sign:
            tx.afterwards.append(tell)


def known_names(tx: Tx) -> set[str]:
    """The names in every configuration that has been in force, by which a removed one is told from a misspelt one."""
    return set(parse_json(switches.get(tx, _KNOWN_NAMES) or "[]"))


def _remember_names(tx: Tx, names: Collection[str]) -> set[str]:
    tx.lock_name(_KNOWN_NAMES)
    before = known_names(tx)
    known = before.union(names)
    if known != before:
        switches.put(tx, _KNOWN_NAMES, dump_json(sorted(known)))
    return known


def _keep_sources(tx: Tx, workflows: Iterable[Workflow]) -> None:
    records.keep_sources(tx, [each for each in workflows if each.definition])
