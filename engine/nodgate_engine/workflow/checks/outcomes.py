"""Steps that do not reckon with how an earlier write can end: undone by a no, or settled with no reply."""

from collections.abc import Iterator

from nodgate_engine.expressions import ExpressionError, Pending, condition_reads, foresee
from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Fault, Location
from nodgate_engine.workflow.steps import BaseStep, Condition, Gate, Http, If, Remote, Steps


def faults(review: Review) -> Iterator[Fault]:
    places = {id(step): at for at, step in review.located}
    for at, step in review.located:
        yield from _tests_of_a_status(review, at, step)
        for gate, write in _sent_only_on_a_no(review, step):
            yield from _second_undo(review, places[id(write)], gate, write)


def _tests_of_a_status(review: Review, at: Location, step: BaseStep) -> Iterator[Fault]:
    for name in sorted(
        {str(path[1]) for path in _steering(step) if path[:1] + path[2:] == ("steps", "output", "status")}
    ):
        write = review.definition.by_name.get(name)
        if isinstance(write, Remote) and write.is_write and "outcome_timeout" in write.effect.model_fields_set:
            problem = f"`{name}` keeps the status of its reply, such as 202, once its outcome is reported"
            yield review.warning(at, f"{problem}; test its `output.data` or its `error`")


def _sent_only_on_a_no(review: Review, step: BaseStep) -> Iterator[tuple[Gate, Http]]:
    branches: list[tuple[Condition | None, bool, Steps]] = [(step.guard, True, (step,))]
    if isinstance(step, If):
        branches = [(step.condition, True, step.steps), (step.condition, False, step.else_)]
    read = (review.definition.by_name.get(str(path[1])) for path in _steering(step) if len(path) > 1)
    for gate in {each.name: each for each in read if isinstance(each, Gate) and each.is_approval}.values():
        for condition, wanted, body in branches:
            if condition is not None and _after_a_yes(condition, gate) is (not wanted):
                members = (member for each in body for member in each.family)
                yield from ((gate, each) for each in members if isinstance(each, Http) and each.is_write)


def _second_undo(review: Review, at: Location, gate: Gate, write: Http) -> Iterator[Fault]:
    for _, held in review.located[: review.order[gate.name]]:
        if not isinstance(held, Remote) or (undo := held.compensate) is None:
            continue
        # The very same call is sent only once.
        if (undo.connector_id or held.connector_id) == write.connector_id and undo.with_.request != write.request:
            problem = f"a no at `{gate.name}` also sends the `compensate` of `{held.name}`"
            yield review.warning(at, f"{problem}; if `{write.name}` undoes the same thing, remove one of the two")


def _steering(step: BaseStep) -> frozenset[tuple[str | int, ...]]:
    try:
        return step.steering
    except ExpressionError:  # reported where the condition is
        return frozenset()


def _after_a_yes(condition: Condition, gate: Gate) -> bool | None:
    reads = condition_reads(condition)
    steps: dict[object, object] = {path[1]: Pending(str(path[1])) for path in reads if len(path) > 1}
    steps[gate.name] = {"output": {"approved": True, "response": {"approved": True}}}
    try:
        return foresee(condition, {str(path[0]): Pending(str(path[0])) for path in reads} | {"steps": steps})
    except ExpressionError:
        return None
