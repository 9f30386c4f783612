"""One try at showing something in chat, for a card, a flood's card or an alert: in its turn, and for its caller."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nodgate_engine.calls import RateLimit
from nodgate_engine.errors import NotYet, TryLater, Undeliverable
from nodgate_engine.jobs import lines, queue, rate_limits
from nodgate_engine.jobs.lines import LineStatus, Ticket, Wait
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.shares import OVER_ITS_SHARE, OVER_THE_LIMIT, Need, Shares
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.people import platform_of
from nodgate_engine.ports import Channel, Spending
from nodgate_engine.store import Store, Tx

Show = Callable[[Channel], Awaitable[bool]]

_BRIEF_REFUSAL = 2.0
_SHORTEST_GAP = 1.0
_LONGEST_GAP = 1.2
_BETWEEN_WARNINGS = 60.0
_BEHIND_OTHERS = "waiting for the messages ahead of it"


class Outcome(NamedTuple):
    is_shown: bool = False
    problem: str | None = None
    is_refused: bool = False
    """For good."""
    retry_after: float | None = None
    wait: Wait | None = None
    is_fault: bool = False
    """The platform said no, or nothing. To wait behind others, or for a limit that we count, is no fault."""
    made_a_call: bool = False


class _MustWait(TryLater):
    """Our own count stops a call that the platform has not seen."""

    def __init__(self, wait: Wait) -> None:
        super().__init__(wait.reason, wait.seconds)
        self.wait = wait


@dataclass
class CallerShare:
    """The `Share` of one caller at one address, for one try."""

    calls: "ChatCalls"
    caller: str
    address: str
    need: Need = "news"
    is_summary: bool = False
    """A flood's card is posted though its caller's share is used up, as it stands for all the rest."""
    is_paced: bool = False
    """The address takes one post in a turn."""
    has_spent: bool = False
    has_posted: bool = False

    async def spend(self, what: Spending) -> None:
        is_post = what == "posts"
        if is_post and self.is_paced and self.has_posted:
            raise _MustWait(Wait(self.address, OVER_THE_LIMIT))
        caller = "" if is_post and self.is_summary else self.caller
        if wait := await self.calls.shares.spend(platform_of(self.address), what, caller, self.need):
            raise _MustWait(wait)
        self.has_spent = True
        self.has_posted |= is_post

    async def pace(self, name: str, limits: Sequence[RateLimit]) -> None:
        caller = "" if self.is_summary else self.caller
        waits = await self.calls.store.write(lambda tx: rate_limits.reserve_for(tx, name, limits, caller))
        if waits.of_caller:
            raise _MustWait(Wait(f"{name} for {caller}", OVER_ITS_SHARE, max(waits)))
        if waits.of_all:
            raise _MustWait(Wait(self.address, OVER_THE_LIMIT, waits.of_all))
        self.has_spent = True


class ChatCalls:
    def __init__(self, store: Store, channels: Mapping[str, Channel], cards_per_minute: Callable[[], int]) -> None:
        self.store = store
        self.shares = Shares(store, cards_per_minute)
        self._channels = channels
        self._posts: defaultdict[str, set[asyncio.Future[None]]] = defaultdict(set)
        """Those under way on this replica, by address."""
        self._closed: dict[str, tuple[float, Wait]] = {}
        """The last refusal that this replica has heard for each line, and when."""
        self._warned_at: dict[str, float] = {}

    async def attempt(
        self, job: Job, line_status: LineStatus, share: CallerShare, show: Show, *, is_posted: bool
    ) -> Outcome:
        """Call `show`, unless others are waiting for what it would need."""
        address = share.address
        platform = platform_of(address)
        if platform not in self._channels:
            return Outcome(problem=f"`{platform}` is not in the configuration", is_refused=True, is_fault=True)
        line = _edits_on(platform) if is_posted else address
        if line_status.turn_in != line and (wait := line_status.lines.get(line) or self._just_closed(line)):
            return Outcome(problem=wait.reason, wait=wait)
        if is_posted:
            outcome = await self._call(job, share, show)
            return outcome._replace(made_a_call=share.has_spent)
        # Cards that went side by side would arrive in any order, and all be refused before the first refusal is heard.
        posts = self._posts[address]
        if line_status.turn_in != address and len(posts) >= self.shares.scale:
            await asyncio.wait(posts, timeout=lines.SLOW_TURN)  # they are in no line, so it would not wait for them
            wait = self._just_closed(address) or Wait(address, _BEHIND_OTHERS)
            return Outcome(problem=wait.reason, wait=wait)
        share.is_paced = line_status.is_paced(address)
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        posts.add(ended)
        try:
            outcome = await self._call(job, share, show)
        finally:
            posts.remove(ended)
            ended.set_result(None)
        return outcome._replace(made_a_call=share.has_spent or outcome.is_shown)

    def is_worth_a_warning(self, outcome: Outcome) -> bool:
        """A card that has failed for good always is. A fault that passes is told once a minute, whoever meets it."""
        if not outcome.is_fault or outcome.is_refused:
            return outcome.is_fault
        now = self.store.clock()
        self._warned_at = {each: at for each, at in self._warned_at.items() if 0 <= now - at < _BETWEEN_WARNINGS}
        problem = outcome.problem or ""
        is_new = problem not in self._warned_at
        self._warned_at.setdefault(problem, now)
        return is_new

    def _just_closed(self, line: str) -> Wait | None:
        """For a job that was claimed before a refusal had been recorded."""
        if line not in self._closed:
            return None
        heard_at, wait = self._closed[line]
        since = self.store.clock() - heard_at
        return wait._replace(seconds=wait.seconds - since) if 0 <= since < wait.seconds else None

    async def _call(self, job: Job, share: CallerShare, show: Show) -> Outcome:
        try:
            return Outcome(is_shown=await show(self._channels[platform_of(share.address)]))
        except NotYet as early:
            return Outcome(retry_after=early.after)
        except _MustWait as held:
            return Outcome(problem=str(held), wait=held.wait)
        except TryLater as busy:
            if not busy.after or busy.limit == "other":
                return Outcome(problem=str(busy), retry_after=busy.after or backoff(job.attempts), is_fault=True)
            wait = _wait_after(busy, busy.after, share.address)
            self._closed[wait.line] = (self.store.clock(), wait)
            return Outcome(problem=str(busy), wait=wait, is_fault=True)
        except Undeliverable as refusal:
            return Outcome(problem=str(refusal), is_refused=True, is_fault=True)


def waits_to_edit(outcome: Outcome, address: str) -> bool:
    return outcome.wait is not None and outcome.wait.line == _edits_on(platform_of(address))


def _edits_on(platform: str) -> str:
    return f"edits on {platform}"


def _wait_after(refusal: TryLater, seconds: float, address: str) -> Wait:
    """The line must keep to the limit from now on, or be refused every other time."""
    if refusal.limit == "edits":
        return Wait(_edits_on(platform_of(address)), str(refusal), seconds, _LONGEST_GAP)
    is_by_the_second = seconds <= _BRIEF_REFUSAL
    gap = min(max(seconds, _SHORTEST_GAP), _LONGEST_GAP) if is_by_the_second else 0.0
    return Wait(address, str(refusal), seconds, gap)


def record(tx: Tx, job: Job, line_status: LineStatus, ticket: Ticket, outcome: Outcome) -> None:
    """Finish the job, or give it back for its next try. Fenced."""
    if outcome.wait:
        lines.join(tx, job, line_status, ticket, outcome.wait, made_a_call=outcome.made_a_call)
        return
    lines.leave(tx, job, line_status, made_a_call=outcome.made_a_call)
    if outcome.retry_after is None:
        queue.finish(tx, job)
    else:
        queue.release(tx, job, tx.now + outcome.retry_after)
