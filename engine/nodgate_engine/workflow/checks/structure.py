"""Steps that are unknown, faulty or in a place where they cannot work."""

from collections.abc import Iterator

from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Fault, Location, suggestion
from nodgate_engine.workflow.steps import (
    STEP_TYPES,
    BaseStep,
    Claim,
    Fail,
    Gate,
    Group,
    Loop,
    LoopControl,
    Output,
    Parallel,
    Pure,
    Remote,
    Unusable,
    Wait,
)

_ELASTICS_OWN = ("elasticsearch.", "kibana.", "cases.", "security.", "ai.")


def faults(review: Review) -> Iterator[Fault]:
    definition = review.definition
    for index, trigger in enumerate(definition.triggers):
        if trigger.type not in ("manual", "scheduled"):
            message = f"only Elastic fires the `{trigger.type}` trigger; here, start runs through the API"
            yield review.warning(("triggers", index), message + suggestion(trigger.type, ("manual", "scheduled")))
    for key in ("max-step-size", "liquid"):
        if getattr(definition.settings, key.replace("-", "_")) is not None:
            yield review.warning(("settings", key), f"`{key}` is ignored: nodgate's own limits apply")
    seen: set[str] = set()
    for at, step in review.located:
        if step.name in seen:
            yield review.error((*at, "name"), f"another step is already named `{step.name}`; rename one")
        seen.add(step.name)
        if isinstance(step, Unusable | Claim):
            yield from _unusable(review, at, step)
        else:
            yield from _misplaced(review, at, step)
            yield from _handling(review, at, step)


def _unusable(review: Review, at: Location, step: Unusable | Claim) -> Iterator[Fault]:
    if isinstance(step, Unusable) and step.type in STEP_TYPES:
        yield from review.document.explain(step.errors, at, STEP_TYPES[step.type])
        return
    family = step.type.partition(".")[0]
    if step.type.startswith(_ELASTICS_OWN):
        message = f"only Elastic can run `{step.type}`; call its REST API with an `http` step and a connector"
    elif "." in step.type and family not in ("data", "loop", "workflow"):
        message = f"only Elastic's `{family}` connector can run `{step.type}`; call that API with an `http` step"
    else:
        hint = suggestion(step.type, STEP_TYPES) or f"; the types are {', '.join(sorted(STEP_TYPES))}"
        message = f"nodgate has no step type `{step.type}`{hint}"
    yield review.error((*at, "type"), message)


def _misplaced(review: Review, at: Location, step: BaseStep) -> Iterator[Fault]:
    # A step's fallback is outside it: a loop's fallback is not in the loop.
    around = [outer for place, outer in review.enclosing(at) if at[len(place)] != "on-failure"]
    if isinstance(step, LoopControl) and not any(isinstance(outer, Loop | Unusable) for outer in around):
        yield review.error(at, f"`{step.type}` works only inside `foreach` or `while`")
    if any(isinstance(outer, Parallel) for outer in around):
        steers = isinstance(step, Gate | LoopControl | Wait | Output | Fail) or (
            step.has_steps and not isinstance(step, Group)
        )
        if steers or (step.on_failure and step.on_failure.fallback):
            yield review.error(at, "a parallel branch holds only calls and data steps, with no fallback; move this out")
    if isinstance(step, Gate) and at[0] == "settings":
        yield review.error(at, "a gate cannot be in the fallback that all steps share; put it in one step's own")


def _handling(review: Review, at: Location, step: BaseStep) -> Iterator[Fault]:
    handling, at = step.on_failure, (*at, "on-failure")
    if handling is None:
        return
    if handling.retry and not isinstance(step, Remote | Pure):
        message = "`retry` is ignored here, as it would repeat writes or ask again; put it on the calls inside"
        yield review.warning((*at, "retry"), message)
    if (handling.hold or handling.correctable) and not isinstance(step, Remote):
        yield review.error(at, "only a call can be held for an operator; put `hold` or `correctable` on one")
