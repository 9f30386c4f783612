"""The engine as its edges see it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from nodgate_engine import seal_upkeep
from nodgate_engine.access import Principal, may_all
from nodgate_engine.approvals import (
    chat_switch,
    deliveries,
    inbox,
    lifecycle,
    modes,
    posting,
    requesters,
    requests,
    secrecy,
    tokens,
    viewing,
)
from nodgate_engine.approvals.deciding import Attempt, Ruling
from nodgate_engine.approvals.electorate import mark_short_policies
from nodgate_engine.approvals.inbox import Inbox
from nodgate_engine.approvals.outside import Signed
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.approvals.viewing import View
from nodgate_engine.audit.throttle import Throttle
from nodgate_engine.calls import RateLimit
from nodgate_engine.cards import Card
from nodgate_engine.cases import alerts
from nodgate_engine.direct import asking, claiming
from nodgate_engine.direct.asking import Ask
from nodgate_engine.direct.claiming import Refusal
from nodgate_engine.errors import NotFound, TryLater
from nodgate_engine.events import outbox
from nodgate_engine.lookups import Inquirer, Lookups
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import ALERT_JOB
from nodgate_engine.operations.records import LOOKUP_JOB, SEND_JOB, Operation
from nodgate_engine.ports import Channel, Directory
from nodgate_engine.retention import sweeping
from nodgate_engine.runs import records, scheduling, sending_at_once, starting, timers, withdrawal
from nodgate_engine.runs.commands import Aim, Commands
from nodgate_engine.runs.guard import Guard
from nodgate_engine.runs.held_replies import HeldReplies
from nodgate_engine.runs.quota import Quota
from nodgate_engine.runs.reconciling import Reconciling
from nodgate_engine.runs.sending import Go, Sending
from nodgate_engine.runs.setup import Setup
from nodgate_engine.runs.starting import Order
from nodgate_engine.store import Store, Tx, rule_order, windows
from nodgate_engine.store.duties import Duty, one_by_one
from nodgate_engine.store.news import News
from nodgate_engine.store.queue import Job
from nodgate_engine.store.worker import Worker

T = TypeVar("T")

_REFUSALS_A_MINUTE = 30
# A write that a decision releases goes before the acknowledgement, so that a crash straight after that does not find
# it marked as being sent and not yet on its way.
_HEAD_START = 0.05


class Engine:
    def __init__(
        self,
        store: Store,
        setup: Setup,
        channels: Mapping[str, Channel],
        directories: Mapping[str, Directory],
        *,
        directory_max_age: float,
        open_runs_per_caller: int,
    ) -> None:
        self.store = store
        self.adopt(setup)
        self.inquirer = Inquirer(
            store, directories, directory_max_age, lambda account: self.setup.rules.identify(account).listed
        )
        self.guard = Guard(store, lambda: self.setup)
        self.inquirer.run_write = self.guard.write
        self.news = News(store)
        self.held_replies = HeldReplies()
        self._channels = channels
        self._refusals = Throttle(_REFUSALS_A_MINUTE)
        self._strangers = Throttle(1)
        # In a rush, new work queues here, so that taps and approved writes do not queue behind it.
        self._starting = asyncio.Semaphore(store.starts_at_once)
        self._quota = Quota(open_runs_per_caller)
        duties = {
            deliveries.CARD_JOB: Duty(
                self._post_card,
                load=lambda tx, jobs: posting.load(tx, self.setup.rules, jobs),
                take=lambda tx, job: posting.take(tx, self.setup.rules, job),
            ),
            lifecycle.TIMER_JOB: Duty(self._attend_request),
            SEND_JOB: Duty(
                self._send,
                take=self._begin_send,
                put_back=lambda tx, job: sending_at_once.put_back(tx, self.setup, job),
            ),
            LOOKUP_JOB: Duty(self._look_up, one_by_one(lambda tx, job: operations.load(tx, job.subject))),
            ALERT_JOB: Duty(
                partial(alerts.tell, store, channels),
                one_by_one(lambda tx, job: alerts.load(tx, self.setup.rules, job)),
            ),
            outbox.EVENT_JOB: Duty(
                lambda job, row: outbox.deliver(store, self.setup.receivers, job, row), one_by_one(outbox.load)
            ),
            records.WAKE_JOB: self._in_one_transaction(timers.wake_run),
            records.CANCEL_JOB: self._in_one_transaction(timers.cancel_child),
            records.ADMIT_JOB: self._in_one_transaction(timers.admit_queued),
            withdrawal.WITHDRAW_JOB: self._in_one_transaction(withdrawal.attend),
            scheduling.SCHEDULE_JOB: self._in_one_transaction(scheduling.fire),
            sweeping.RETENTION_JOB: self._in_one_transaction(sweeping.sweep),
        }
        self.worker = Worker(store, duties)
        self.worker.wrap(self.guard.around_job)

    def adopt(self, setup: Setup) -> None:
        setup = replace(setup, rules=mark_short_policies(setup.rules))
        self.setup, self.store.keys = setup, setup.keys

        def before_commit(tx: Tx) -> None:
            secrecy.mask_entries(tx, setup.rules)
            if setup.receivers:
                outbox.publish(tx, rules=setup.rules, receivers=setup.receivers)

        self.store.before_commit = before_commit

    async def keep_definitions(self) -> None:
        """A run names its definition by hash, so the text must be stored before any run uses it."""
        usable = [workflow for workflow in self.setup.workflows.values() if workflow.definition]
        await self.store.write(lambda tx: records.keep_sources(tx, usable))

    async def prepare(self) -> None:
        """Bring the store into line with `setup`: before the worker starts, and whenever `setup` is replaced."""
        await self.keep_definitions()
        await self.store.write(seal_upkeep.move_to_first_key)
        await self.held_replies.record(self.store, lambda: self.setup)
        await self.guard.write(lambda tx: withdrawal.review(tx, self.setup))
        await self.store.write(deliveries.retry_failed)
        await self.guard.write(lambda tx: lifecycle.review_open_requests(tx, self.setup.rules))
        await self.guard.write(lambda tx: modes.end_outdated_overrides(tx, self.setup.rules))
        await self.guard.write(lambda tx: chat_switch.follow_configuration(tx, self.setup.rules))
        await self.store.write(lambda tx: scheduling.arm(tx, self.setup))
        await self.store.write(lambda tx: sweeping.arm(tx, self.setup))

    async def stop(self) -> None:
        await self.worker.stop()

    async def deactivated_accounts(self, person: str) -> list[str]:
        """If there is one, none of the person's credentials works."""
        return await self.inquirer.deactivated(self.setup.rules.identify(person).accounts)

    async def find_requesters(self, names: Sequence[str]) -> list[str]:
        rules = self.setup.rules
        if (found := requesters.listed(rules, names)) is not None:
            return found
        return await self.inquirer.read(lambda tx, lookups: requesters.find(rules, lookups, names))

    async def start_run(self, order: Order) -> str:
        async with self._starting:
            return await self.guard.write(lambda tx: starting.start(tx, self.setup, order, self._quota))

    async def ask(self, question: Ask) -> str:
        async with self._starting:
            return await self.guard.write(lambda tx: asking.ask(tx, self.setup, question, self._quota))

    async def claim(self, request_id: str, actor: Actor, action: dict[str, Any]) -> str | Refusal:
        def attempt(tx: Tx, lookups: Lookups) -> str | Refusal:
            answer = claiming.claim(tx, self.setup, lookups, request_id, actor, action)
            if isinstance(answer, Refusal) and (left_out := self._refusals.admit(actor.principal, tx.now)) is not None:
                tx.audit(
                    "claim.refused", None, actor=actor, request=request_id, reason=answer.reason, left_out=left_out
                )
            return answer

        return await self.inquirer.write(attempt)

    async def tap(self, actor: Actor, token: object, answer: dict[str, Any] | None = None) -> Ruling:
        """A tap or a form from chat. When this returns, whatever it decided is durable."""
        deciding = self._command(lambda commands: commands.tap(Attempt(actor, tokens.parse(token), answer)))
        return await self.guard.ruling(deciding, token)

    async def resume(self, aim: Aim, actor: Actor, answer: dict[str, Any]) -> Ruling:
        return await self._command(lambda commands: commands.resume(aim, actor, answer))

    async def answer_signed(
        self, request_id: str, actor: Actor, signed: Signed, answer: dict[str, Any], note: str
    ) -> Ruling:
        return await self._command(lambda commands: commands.answer_signed(request_id, actor, signed, answer, note))

    async def edit(self, actor: Actor, token: object, inputs: dict[str, Any]) -> Ruling:
        editing = self._command(lambda commands: commands.edit(Attempt(actor, tokens.parse(token)), inputs))
        return await self.guard.ruling(editing, token)

    async def edit_signed_in(self, aim: Aim, actor: Actor, inputs: dict[str, Any]) -> Ruling:
        return await self._command(lambda commands: commands.edit_signed_in(aim, actor, inputs))

    async def amend(self, run_id: str, actor: Actor, inputs: dict[str, Any], editors: list[str]) -> None:
        await self._command(lambda commands: commands.amend(run_id, actor, inputs, editors))

    async def cancel(self, run_id: str, actor: Actor) -> None:
        await self._command(lambda commands: commands.cancel(run_id, actor))

    async def card_for(self, token: object) -> Card | None:
        """The card that a token names, for reading a form by. It proves nothing, and has no tokens."""

        def draw(tx: Tx, request_id: str) -> Card:
            return deliveries.draw(self.setup.rules, (), requests.load(tx, request_id), None, tx.now)

        parsed = tokens.parse(token)
        try:
            return await self.store.read(partial(draw, request_id=parsed.request_id)) if parsed else None
        except NotFound:
            return None

    async def waiting_for(self, actor: Actor, after: str = "") -> Inbox:
        rules = self.setup.rules
        return await self.inquirer.read(lambda tx, lookups: inbox.waiting_for(tx, rules, lookups, actor, after))

    async def view(self, actor: Actor, request_id: str) -> View:
        """Raises NotFound for a request in which they have no place, as for one that does not exist."""
        setup = self.setup
        sees_all = may_all(Principal.of(setup.rules, actor), "run.read")

        def read(tx: Tx, lookups: Lookups) -> View:
            if not sees_all:  # newer policies may not name them
                rule_order.require_newest(tx, setup.digest)
            return viewing.view(tx, setup.rules, lookups, actor, request_id, sees_all=sees_all)

        return await self.inquirer.read(read)

    async def send_card(self, actor: Actor, request_id: str) -> bool:
        """Give someone a new copy of the card of a request that is waiting for them."""

        def attempt(tx: Tx, lookups: Lookups) -> bool:
            try:
                records.lock_by_request(tx, request_id)  # or a decision could miss the new copy
            except NotFound:
                return False
            return inbox.send_card(tx, self.setup.rules, lookups, actor, requests.load(tx, request_id))

        return await self.inquirer.write(attempt)

    async def note_stranger(self, source: str, reason: str) -> bool:
        """Record traffic that failed authentication: one entry a minute for each source, with a count."""
        left_out = self._strangers.admit(f"{source} {reason}", self.store.clock())
        if left_out is not None:
            details = {"source": source, "reason": reason, "left_out": left_out}
            await self.store.write(lambda tx: tx.audit("caller.refused", None, **details))
        return left_out is not None

    async def pace(self, name: str, limits: Sequence[RateLimit]) -> None:
        """Count one send towards a platform's limits, or raise TryLater."""
        if wait := await self.store.write(lambda tx: windows.reserve(tx, name, limits)):
            raise TryLater("waiting to stay inside the platform's rate limit", after=wait)

    async def _command(self, command: Callable[[Commands], T]) -> T:
        def attempt(tx: Tx, lookups: Lookups) -> tuple[T, list[asyncio.Task[None]]]:
            tx.may_begin_writes = True
            return command(Commands(tx, self.setup, lookups, self._refusals)), tx.taken

        result, begun = await self.inquirer.write(attempt)
        if begun and not self._starting.locked():  # in a rush it would only make the acknowledgement late
            await asyncio.wait(begun, timeout=_HEAD_START)
        return result

    async def _post_card(self, job: Job, loaded: Any) -> None:
        await posting.post(self.store, self._channels, self.setup.keys, job, loaded)

    async def _attend_request(self, job: Job, loaded: None) -> None:
        await self.inquirer.write(lambda tx, lookups: timers.attend_request(self.setup, job, tx, lookups))

    def _begin_send(self, tx: Tx, job: Job) -> Go | None:
        setup = self.setup
        return None if rule_order.is_behind(tx, setup.digest) else sending_at_once.take(tx, setup, self.inquirer, job)

    async def _send(self, job: Job, begun: Go | None) -> None:
        await Sending(self.store, self.inquirer, lambda: self.setup, job, self.held_replies).run(begun)

    async def _look_up(self, job: Job, operation: Operation) -> None:
        await Reconciling(self.store, lambda: self.setup, job).run(operation)

    def _in_one_transaction(self, do: Callable[[Tx, Setup, Job], None]) -> Duty:
        return Duty(lambda job, loaded: self.guard.write(lambda tx: do(tx, self.setup, job)))
