"""Rate limiters. `wait` admits one call and returns 0, or returns the seconds until there is room."""

from collections import defaultdict, deque


class SlidingWindow:
    def __init__(self, limit: int, seconds: float) -> None:
        self.limit = limit
        self.seconds = seconds
        self._admitted: defaultdict[str, deque[float]] = defaultdict(deque)

    def wait(self, key: str, now: float) -> float:
        admitted = self._admitted[key]
        while admitted and admitted[0] + self.seconds <= now:
            admitted.popleft()
        if len(admitted) >= self.limit:
            return admitted[0] + self.seconds - now
        admitted.append(now)
        return 0


class OnePerSecond:
    def __init__(self, burst: int) -> None:
        self.burst = burst
        self._drained_at: dict[str, float] = {}

    def wait(self, key: str, now: float) -> float:
        backlog = max(self._drained_at.get(key, now) - now, 0) + 1
        if backlog > self.burst:
            return backlog - self.burst
        self._drained_at[key] = now + backlog
        return 0
