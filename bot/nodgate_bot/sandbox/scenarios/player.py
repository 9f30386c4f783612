"""Playing one run of a scenario: start it, give each answer in turn, and check what came of it."""

from collections.abc import Iterator, Sequence

from nodgate_bot.sandbox.clock import Clock
from nodgate_bot.sandbox.gateway import Sandbox
from nodgate_bot.sandbox.scenarios import answers, expectations, outages
from nodgate_bot.sandbox.scenarios.answers import Refused
from nodgate_bot.sandbox.scenarios.caller import Caller
from nodgate_bot.sandbox.scenarios.differences import Fields
from nodgate_bot.sandbox.scenarios.expectations import Observed
from nodgate_bot.sandbox.scenarios.files import Place
from nodgate_bot.sandbox.scenarios.format import Answer, Earlier, Expect, Scenario
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Conflict, Forbidden, Invalid, NotFound, OverLimit, TooLarge
from nodgate_engine.records import RunSnapshot
from nodgate_engine.workflow.document import BadFile, Fault

MOST_PAUSES = 2000
_REFUSALS = (Conflict, Forbidden, Invalid, NotFound, OverLimit, TooLarge)


class Player:
    def __init__(
        self, box: Sandbox, clock: Clock, story: Scenario | Earlier, caller: str | None, accounts: Sequence[str]
    ) -> None:
        self._box = box
        self._clock = clock
        self._story = story
        self._caller = Caller(box, story, caller)
        self._accounts = accounts
        self._first_call = len(box.stand_in.received)
        self._run_id = ""
        self._refusal = ""
        self._asked: set[str] = set()
        self._carried_out: list[Fields] = []

    async def play(self, place: Place) -> list[Fault]:
        """What did not go as the scenario says. It stops at the first answer that goes wrong."""
        self._box.stand_in.clear()
        self._box.stand_in.script(self._story.replies)
        try:
            await self._start(place)
            for index, answer in enumerate(self._story.answers):
                await self._follow(answer, place / "answers" / index)
        except BadFile as failure:
            return [*self._unscripted_reads(place), *failure.faults]
        faults = await self._check(self._story.expect, place / "expect")
        return [*self._unscripted_reads(place), *faults, *self._unused_replies(place)]

    async def _start(self, place: Place) -> None:
        try:
            self._run_id = await self._caller.start(place)
        except BadFile:
            raise
        except _REFUSALS as refusal:
            self._refusal = str(refusal)
            return
        await self._run_until_at_rest(place)

    async def _follow(self, answer: Answer, place: Place) -> None:
        if answer.expect:
            if faults := await self._check(answer.expect, place / "expect"):
                raise BadFile(faults)
            return
        if not self._run_id:
            raise BadFile([place.fault(f"this answer was never used, as the run was refused: {self._refusal}")])
        if answer.wait is not None:
            await self._wait(answer.wait)
        else:
            answers.judge(answer, await self._give(answer, place), place)
        await self._run_until_at_rest(place)

    async def _give(self, answer: Answer, place: Place) -> Refused | None:
        request = next(iter((await self._look()).open_requests), None)
        if request is None and not answer.cancel:
            if answer.refused == "closed":
                return Refused("closed", "no request is open")
            observed = await self._observed()
            why = f"{observed.outcome} ({observed.error})" if observed.error else observed.outcome
            raise BadFile([place.fault(f"this answer was never used, as no request is open; the outcome is {why}")])
        try:
            if answer.by and request:
                return await answers.give(self._box, answer, request, place)
            if answer.amend:
                await self._caller.amend(self._run_id, request, answer.amend, place / "amend")
            else:
                await self._caller.cancel(self._run_id)
        except BadFile:
            raise
        except _REFUSALS as refusal:
            if answer.by and isinstance(refusal, NotFound):  # as it is for anyone in another team
                return Refused("not-approver", "they are not in the run's team")
            return Refused("not-allowed", str(refusal))
        return None

    async def _wait(self, seconds: float) -> None:
        until = self._clock() + seconds
        while await self._clock.step(self._box.engine, until):
            snapshot = await self._look()  # someone to whom it escalates may be asked only for a while
            await self._shorten_outages(snapshot)

    async def _run_until_at_rest(self, place: Place) -> None:
        """Retries and `wait` steps pass by themselves. Time stops once a person is needed."""
        for _ in range(MOST_PAUSES):
            next_due = await self._clock.settle(self._box.engine)
            snapshot = await self._look()
            if await self._carry_out(snapshot):
                continue
            if next_due is None or _is_at_rest(snapshot):
                return
            await self._shorten_outages(snapshot)
            await self._clock.step(self._box.engine, next_due)
        problem = f"the run had not ended after {MOST_PAUSES:,} waits; give a reply that ends its loop or its retries"
        raise BadFile([place.fault(problem)])

    async def _shorten_outages(self, snapshot: RunSnapshot) -> None:
        received = self._box.stand_in.received[self._first_call :]
        for operation in outages.hopeless(self._story, snapshot, received, self._clock()):
            await self._box.engine.sandbox.skip_retries(GATEWAY, operation)

    async def _carry_out(self, snapshot: RunSnapshot) -> bool:
        """As a caller would, as soon as its direct action is approved."""
        detail = snapshot.runs[0]
        if self._story.action is None or detail.run.finished_at is not None or self._carried_out:
            return False
        request, _ = detail.requests[-1]
        if request.state != "approved":
            return False
        self._carried_out.append({"action": self._story.action, "body": await self._caller.carry_out(request)})
        return True

    async def _look(self) -> RunSnapshot:
        snapshot = await self._box.engine.sandbox.snapshot(GATEWAY, self._run_id, self._accounts)
        self._asked |= snapshot.may_approve
        return snapshot

    async def _observed(self) -> Observed:
        if not self._run_id:
            return Observed("refused", self._refusal)
        received = self._box.stand_in.received[self._first_call :]
        observed = expectations.summarise(await self._look(), self._asked, received)
        observed.writes += self._carried_out
        return observed

    async def _check(self, expect: Expect, place: Place) -> list[Fault]:
        identify = self._box.engine.config.rules.identify
        return list(expectations.faults(expect, await self._observed(), place, lambda name: identify(name).key))

    def _unscripted_reads(self, place: Place) -> Iterator[Fault]:
        received = self._box.stand_in.received[self._first_call :]
        missed = {(each.connector, each.readable_call) for each in received if each.is_read and not each.scripted}
        for connector, call in sorted(missed):
            entry = f"{{connector: {connector}, call: {call}, body: ...}}"
            yield (place / "replies").fault(f"a read has no reply; add {entry} to `replies`")

    def _unused_replies(self, place: Place) -> Iterator[Fault]:
        received = self._box.stand_in.received[self._first_call :]
        for index, (reply, uses) in enumerate(zip(self._story.replies, self._box.stand_in.uses(), strict=True)):
            if 0 < uses < (reply.times or 0):
                problem = f"times: expected {reply.times} calls for this reply, but it got {uses}"
                yield (place / "replies" / index / "times").fault(problem)
            elif not uses:
                calls = list(
                    dict.fromkeys(each.readable_call for each in received if each.connector == reply.connector)
                )
                got = f"`{reply.connector}` got {', '.join(calls[:5]) or 'no call'}"
                yield (place / "replies" / index).fault(f"nothing asked for this reply: {got}; correct or remove it")


def _is_at_rest(snapshot: RunSnapshot) -> bool:
    """A parent rests while its child does, and a queued run while an earlier one is left open."""
    if snapshot.open_requests:
        return True
    unfinished = [each.run for each in snapshot.runs if each.run.finished_at is None]
    return bool(snapshot.held) or all(run.status == "queued" for run in unfinished)
