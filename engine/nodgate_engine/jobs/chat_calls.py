"""One try at showing something in chat, for a card, a flood's card or an alert: in its turn, and for its caller."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nodgate_engine.calls import RateLimit
from nodgate_engine.errors import NotYet, TryLater, Undeliverable
from nodgate_engine.jobs import lines, queue, rate_limits
from nodgate_engine.jobs.lines import Standing, Ticket, Wait
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.people import platform_of
from nodgate_engine.ports import Channel, Spending
from nodgate_engine.store import Store, Tx

_MINUTE = 60.0
_USUAL_CARDS_PER_MINUTE = 30
_UNCOUNTED_PART = 6
_BRIEF_REFUSAL = 2.0
_LONGEST_GAP = 1.2
_OVER_ITS_SHARE = "waiting, so as to leave other callers some of the platform's rate limit"


class _Allowance(NamedTuple):
    """A caller's calls in a minute, while `limits.cards_per_minute_per_key` is no higher than its default."""

    ordinary: int
    urgent: int


# A whole workspace may have as few as 300 posts and 50 edits.
_ALLOWANCES: dict[Spending, _Allowance] = {"posts": _Allowance(180, 180), "edits": _Allowance(20, 36)}


class Outcome(NamedTuple):
    is_shown: bool = False
    problem: str | None = None
    is_refused: bool = False
    """For good."""
    retry_after: float | None = None
    wait: Wait | None = None

    @property
    def is_fault(self) -> bool:
        """The platform said no, or nothing. To wait behind others, or for a caller's share, is no fault."""
        if self.wait:
            return self.wait.seconds > 0 and self.problem != _OVER_ITS_SHARE
        return self.problem is not None


class ChatCalls:
    def __init__(self, store: Store, channels: Mapping[str, Channel], cards_per_minute: Callable[[], int]) -> None:
        self.store = store
        self._channels = channels
        self._cards_per_minute = cards_per_minute
        self._uncounted: dict[str, deque[float]] = {}

    async def attempt(
        self,
        job: Job,
        standing: Standing,
        caller: str,
        address: str,
        show: Callable[[Channel], Awaitable[bool]],
        *,
        is_posted: bool,
    ) -> Outcome:
        """Call `show`, unless others are waiting for what it would need."""
        platform = platform_of(address)
        edits = f"edits on {platform}"
        if platform not in self._channels:
            return Outcome(problem=f"`{platform}` is not in the configuration", is_refused=True)
        if wait := standing.wait_for(edits if is_posted else address):
            return Outcome(problem=wait.reason, wait=wait)
        try:
            return Outcome(is_shown=await show(self._channels[platform]))
        except NotYet as early:
            return Outcome(retry_after=early.after)
        except OverShare as over:
            return Outcome(problem=str(over), wait=Wait(f"{over.name} for {caller}", str(over), over.after or 0.0))
        except TryLater as busy:
            if not busy.after or busy.limit == "other":
                return Outcome(problem=str(busy), retry_after=busy.after or backoff(job.attempts))
            # A brief refusal shows a limit by the second, which the line must keep to or be refused every other time.
            gap = min(busy.after, _LONGEST_GAP) if busy.after <= _BRIEF_REFUSAL else 0.0
            line = edits if busy.limit == "edits" else address
            return Outcome(problem=str(busy), wait=Wait(line, str(busy), busy.after, gap))
        except Undeliverable as refusal:
            return Outcome(problem=str(refusal), is_refused=True)

    async def spend(self, platform: str, caller: str, what: Spending, *, is_urgent: bool) -> None:
        """Count one call towards a caller's share. The first few a minute on each replica need no transaction."""
        name = f"{what} on {platform}"
        window = f"{name} for {caller}"
        scale = max(1.0, self._cards_per_minute() / _USUAL_CARDS_PER_MINUTE)
        ordinary, most = (round(each * scale) for each in _ALLOWANCES[what])
        limits = [(most, _MINUTE)] if is_urgent else [(most, _MINUTE), (ordinary, _MINUTE)]
        now = self.store.clock()
        uncounted = self._uncounted.setdefault(window, deque())
        while uncounted and uncounted[0] <= now - _MINUTE:
            uncounted.popleft()
        if len(uncounted) < most // _UNCOUNTED_PART:
            uncounted.append(now)
        elif wait := await self.store.write(lambda tx: rate_limits.reserve(tx, window, limits)):
            raise OverShare(f"urgent {name}" if is_urgent else name, wait)


class OverShare(TryLater):
    """The caller has had its share of a limit. Others may go on."""

    def __init__(self, name: str, after: float) -> None:
        super().__init__(_OVER_ITS_SHARE, after)
        self.name = name


@dataclass(frozen=True)
class CallerShare:
    """The `Share` of one caller at one address."""

    calls: ChatCalls
    caller: str
    address: str
    is_summary: bool = False
    """A flood's card is posted though its caller's share is used up, as it stands for all the rest."""
    is_urgent: bool = False
    """Someone has just voted, and waits to see it. Part of the share is kept for that."""

    async def spend(self, what: Spending) -> None:
        if what == "edits" or not self.is_summary:
            await self.calls.spend(platform_of(self.address), self.caller, what, is_urgent=self.is_urgent)

    async def pace(self, name: str, limits: Sequence[RateLimit]) -> None:
        caller = "" if self.is_summary else self.caller
        waits = await self.calls.store.write(lambda tx: rate_limits.reserve_for(tx, name, limits, caller))
        if waits.of_caller:
            raise OverShare(name, max(waits))
        if waits.of_all:
            raise TryLater("waiting to stay inside the platform's rate limit", after=waits.of_all)


def record(tx: Tx, job: Job, standing: Standing, ticket: Ticket, outcome: Outcome) -> None:
    """Finish the job, or give it back for its next try. Fenced."""
    if outcome.wait:
        lines.join(tx, job, standing, ticket, outcome.wait)
        return
    lines.leave(tx, job, standing, made_a_call=outcome.is_shown or outcome.problem is not None)
    if outcome.retry_after is None:
        queue.finish(tx, job)
    else:
        queue.release(tx, job, tx.now + outcome.retry_after)
