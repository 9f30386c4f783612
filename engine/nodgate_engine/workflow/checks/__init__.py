"""Faults that show only when a workflow is read as a whole, or beside the configuration."""

from collections.abc import Iterator

from nodgate_engine.workflow.checks import cover, paths, reports, steps
from nodgate_engine.workflow.checks.review import Review, Surroundings
from nodgate_engine.workflow.document import Fault, first_faults

__all__ = ["Review", "Surroundings", "faults"]

MAX_STEPS = 1000


def faults(review: Review) -> Iterator[Fault]:
    if len(review.located) > MAX_STEPS:
        yield review.error(("steps",), f"there are more than {MAX_STEPS:,} steps; split the workflow")
        return
    checks = (
        steps.structure_faults,
        paths.path_faults,
        steps.call_faults,
        reports.report_faults,
        cover.cover_faults,
        steps.outcome_faults,
        steps.gate_faults,
        steps.secret_faults,
    )
    yield from first_faults(fault for check in checks for fault in check(review))
