"""Where in a run a step is, and which conditions let it run after a gate has said no."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from nodgate_engine.workflow.steps import BaseStep

# Reading who answered, or their note, is not reading whether they agreed.
_AGREEMENT = (("output", "approved"), ("output", "response", "approved"))
# These tell an answer from none, but not a yes from a no.
_SILENCE = (("error",), ("output", "channel"))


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


def released_by(step: BaseStep, rejected: Collection[str]) -> frozenset[str]:
    """The gates whose decision the step's condition reads. One inside the step had not decided by then."""
    read = {
        str(path[1])
        for path in step.steering
        if len(path) > 2 and path[0] == "steps"
        for part in _AGREEMENT + (() if path[1] in rejected else _SILENCE)
        if path[2 : 2 + len(part)] == part
    }
    return frozenset(read and read - {member.name for member in step.family})


def released_within(step: BaseStep, rejected: Collection[str]) -> frozenset[str]:
    return frozenset().union(*(released_by(member, rejected) for member in step.family))
