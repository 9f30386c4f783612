"""Faults that show only when a workflow is read as a whole, or beside the configuration."""

from collections.abc import Iterator

from nodgate_engine.workflow.checks import cards, paths, secrets, structure, writes
from nodgate_engine.workflow.checks.review import Review, Surroundings
from nodgate_engine.workflow.document import Fault

__all__ = ["Review", "Surroundings", "faults"]

MAX_STEPS = 1000


def faults(review: Review) -> Iterator[Fault]:
    if len(review.located) > MAX_STEPS:
        yield review.error(("steps",), f"there are more than {MAX_STEPS:,} steps; split the workflow")
        return
    for subject in (structure, paths, writes, cards, secrets):
        yield from subject.faults(review)
