"""Keeps refused traffic from filling the disk: a few entries a minute for each source, and a count of the rest."""

_WINDOW = 60.0
_MOST_SOURCES = 200


class Throttle:
    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._began_at = 0.0
        self._seen: dict[str, int] = {}
        self._left_out = 0

    def admit(self, source: str, now: float) -> int | None:
        """None to leave this one out; else how many were left out since the last that was admitted."""
        if not 0 <= now - self._began_at < _WINDOW:
            self._began_at, self._seen = now, {}
        seen = self._seen.get(source, 0)
        if seen >= self._per_minute or (not seen and len(self._seen) >= _MOST_SOURCES):
            self._left_out += 1
            return None
        self._seen[source] = seen + 1
        left_out, self._left_out = self._left_out, 0
        return left_out
