"""Where in a run a step is, and which conditions let it run after a gate has said no."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from nodgate_engine.expressions import Path
from nodgate_engine.workflow.steps import BaseStep

# Reading who answered, or their note, is not reading whether they agreed.
_DECISION = {("error",), ("output", "approved"), ("output", "response", "approved"), ("output", "channel")}


@dataclass(frozen=True)
class Place:
    path: tuple[str | int, ...] = ()
    """The name and index of each loop iteration around the step."""
    names: dict[str, Any] = field(default_factory=dict)
    """What enclosing steps add to the context: `foreach`, `while`, `error`."""
    released: frozenset[str] = frozenset()
    """Gates whose decision an enclosing condition has read, or whose fallback this is."""
    failures: tuple[str, ...] = ()
    """The steps in whose fallbacks it is."""
    takes_defaults: bool = True
    """Whether `settings.on-failure` applies here."""
    maybe: bool = False
    """In a rehearsal: it is not known whether the run will come here."""
    repeated: bool = False
    """In a rehearsal: nor how often."""


def decisions_read(paths: Iterable[Path]) -> frozenset[str]:
    """The steps whose decision these paths read, should they be gates."""
    return frozenset(
        str(path[1])
        for path in paths
        if len(path) > 2 and path[0] == "steps" and any(path[2 : 2 + len(part)] == part for part in _DECISION)
    )


def released_by(step: BaseStep) -> frozenset[str]:
    return decisions_read(step.steering)


def released_within(step: BaseStep) -> frozenset[str]:
    return frozenset().union(*map(released_by, step.family))
