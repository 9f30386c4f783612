"""Calls: their connectors, their compensations, and the steps that read how they ended."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from nodgate_engine.expressions import ExpressionError, Pending, condition_reads, evaluate_partial
from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Fault, Location, suggestion
from nodgate_engine.workflow.steps import BaseStep, Child, Condition, Gate, Http, If, Remote, Steps, Unusable
from nodgate_engine.workflow.steps.slack import APP_KIND, APP_PLATFORM, WEBHOOK_KIND


def faults(review: Review) -> Iterator[Fault]:
    for at, step in review.located:
        if isinstance(step, Unusable) and step.type in ("http", WEBHOOK_KIND):
            name = review.written(at).get("connector-id")
            yield from check_connector(review, (*at, "connector-id"), name if isinstance(name, str) else None)
        if isinstance(step, Remote):
            yield from _target(review, at, step)
            yield from _followups(review, at, step)
        if isinstance(step, Http):
            yield from _http(review, at, step)
    yield from _compensation_order(review)


def check_connector(review: Review, at: Location, name: str | None) -> Iterator[Fault]:
    known = review.surroundings.connectors if review.surroundings else None
    if known is not None and name and "{" not in name and name not in known:
        hint = suggestion(name, known) or "; add it under `connectors`"
        yield review.error(at, f"there is no connector `{name}`{hint}")


def _target(review: Review, at: Location, step: Remote) -> Iterator[Fault]:
    around = review.surroundings
    if isinstance(step, Child):
        name = step.with_.workflow_id
        if around and "{" not in name and name not in around.workflows:
            hint = suggestion(name, around.workflows) or "; its id is its file's name without the ending"
            yield review.error((*at, "with", "workflow-id"), f"there is no workflow `{name}`{hint}")
    elif step.kind != APP_KIND:
        yield from check_connector(review, (*at, "connector-id"), step.connector_id)
    elif around and APP_PLATFORM not in around.platforms and step.connector_id not in around.connectors:
        yield review.error((*at, "type"), f"`{step.type}` needs a `{APP_PLATFORM}` section in the configuration")


def _followups(review: Review, at: Location, step: Remote) -> Iterator[Fault]:
    for suffix, followup in step.followups.items():
        yield from check_connector(review, (*at, *suffix, "connector-id"), followup.connector_id)
        if not step.is_write:
            yield review.error((*at, *suffix), f"a read has nothing to {suffix[0]}; remove this")
        elif not (followup.connector_id or step.connector_id or followup.with_.url):
            yield review.error((*at, *suffix), f"`{suffix[0]}` needs a `connector-id` or `with.url`")
    if step.compensate and (lookup := step.compensate.reconcile):
        yield from check_connector(review, (*at, "compensate", "reconcile", "connector-id"), lookup.connector_id)
    if step.compensate and "method" not in step.compensate.with_.model_fields_set:
        message = "this compensation would be a GET, and the run would count as undone; give its `method`"
        yield review.error((*at, "compensate", "with"), message)


def _http(review: Review, at: Location, step: Http) -> Iterator[Fault]:
    if step.connector_id is None and step.with_.url is None:
        yield review.error(at, "an http step needs a `connector-id` or `with.url`")
    if step.with_.fetcher:
        message = "`fetcher` is ignored: certificates are always checked, and redirects are not followed"
        yield review.warning((*at, "with", "fetcher"), message)
    body = step.with_.body
    if isinstance(body, dict) and "msgtype" in body:
        for key in sorted(body.keys() & {"mentioned_list", "mentioned_mobile_list"}):
            message = f"a group webhook reads `{key}` only inside `text`; nodgate moves it there, and so should you"
            yield review.warning((*at, "with", "body", key), message)


def _compensation_order(review: Review) -> Iterator[Fault]:
    after = {
        step.name: step.compensate.after for _, step in review.located if isinstance(step, Remote) and step.compensate
    }
    places = {step.name: (*at, "compensate", "after") for at, step in review.located}
    for name, others in after.items():
        for other in (other for other in others if other not in after):
            yield review.error(places[name], f"no step `{other}` has a compensation{suggestion(other, after)}")
    try:
        TopologicalSorter(after).prepare()
    except CycleError as cycle:
        names = cycle.args[1]
        yield review.error(
            places[names[0]], f"these compensations wait for each other: {', '.join(names)}; drop one `after`"
        )


def outcome_faults(review: Review) -> Iterator[Fault]:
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
        return evaluate_partial(condition, {str(path[0]): Pending(str(path[0])) for path in reads} | {"steps": steps})
    except ExpressionError:
        return None
