"""Paths that exist somewhere in a run, but are empty at the step that reads them."""

from nodgate_engine.expressions import Path
from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Location, suggestion
from nodgate_engine.workflow.steps import Foreach, Loop, Parallel, Unusable, While

_LOOP_NAMES = {"foreach": (Foreach, Parallel), "while": (While,)}


def problem(review: Review, at: Location, path: Path) -> str | None:
    if at[0] != "steps" or len(path) < 2:
        return None  # settings apply all over the run
    root, name = str(path[0]), str(path[1])
    if root == "variables":
        return None if name == "size" else _never_set(review, name)
    around = [step for _, step in review.enclosing(at)]
    if any(isinstance(step, Unusable) for step in around):
        return None  # it may be a loop
    if root in _LOOP_NAMES and not any(isinstance(step, _LOOP_NAMES[root]) for step in around):
        return f"`{root}.{name}` is empty outside a `{root}` loop"
    if root == "steps" and around and review.order[name] > review.order[around[-1].name]:
        # A loop's later steps have run by its next turn, and a step's inner ones by the time it handles a failure.
        holders = [step for step in around[:-1] if isinstance(step, Loop)] + around[-1:]
        if not any(member.name == name for holder in holders for member in holder.family):
            return f"`{name}` has not run yet when this is read; move it earlier"
    return None


def _never_set(review: Review, name: str) -> str | None:
    known = review.variables
    if known is None or name in known:
        return None
    return f"no `data.set` step sets `{name}`{suggestion(name, known)}"
