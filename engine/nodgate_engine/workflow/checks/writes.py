"""Calls: their connectors and their compensations."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Fault, Location, suggestion
from nodgate_engine.workflow.steps import Child, Http, Remote, Unusable


def faults(review: Review) -> Iterator[Fault]:
    for at, step in review.located:
        if isinstance(step, Unusable) and step.type in ("http", "slack"):
            name = review.written(at).get("connector-id")
            yield from connector(review, (*at, "connector-id"), name if isinstance(name, str) else None)
        if isinstance(step, Remote):
            yield from _target(review, at, step)
            yield from _followups(review, at, step)
        if isinstance(step, Http):
            yield from _http(review, at, step)
    yield from _compensation_order(review)


def connector(review: Review, at: Location, name: str | None) -> Iterator[Fault]:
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
    elif step.kind != "slack_api":
        yield from connector(review, (*at, "connector-id"), step.connector_id)
    elif around and "slack" not in around.platforms and step.connector_id not in around.connectors:
        yield review.error((*at, "type"), f"`{step.type}` needs a `slack` section in the configuration")


def _followups(review: Review, at: Location, step: Remote) -> Iterator[Fault]:
    for suffix, followup in step.followups.items():
        yield from connector(review, (*at, *suffix, "connector-id"), followup.connector_id)
        if not step.is_write:
            yield review.error((*at, *suffix), f"a read has nothing to {suffix[0]}; remove this")
        elif not (followup.connector_id or step.connector_id or followup.with_.url):
            yield review.error((*at, *suffix), f"`{suffix[0]}` needs a `connector-id` or `with.url`")
    if step.compensate and (lookup := step.compensate.reconcile):
        yield from connector(review, (*at, "compensate", "reconcile", "connector-id"), lookup.connector_id)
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
            message = f"WeCom reads `{key}` only inside `text`; nodgate moves it there, and so should you"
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
