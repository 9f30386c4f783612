"""Faults in the steps as they are written: their types, places, connectors, compensations, gates and credentials."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from nodgate_engine.expressions import ExpressionError, Pending, condition_reads, evaluate_partial
from nodgate_engine.workflow.checks.review import Review, texts
from nodgate_engine.workflow.document import Fault, Location, suggestion
from nodgate_engine.workflow.steps import (
    STEP_TYPES,
    BaseStep,
    Child,
    Claim,
    Condition,
    Fail,
    Gate,
    Group,
    Http,
    If,
    Loop,
    LoopControl,
    Output,
    Parallel,
    PureStep,
    Remote,
    Steps,
    Unusable,
    Wait,
    WaitForInput,
)
from nodgate_engine.workflow.steps.slack import APP_KIND, APP_PLATFORM, WEBHOOK_KIND

# Structure

_ELASTICS_OWN = ("elasticsearch.", "kibana.", "cases.", "security.", "ai.")
_ELASTICS_TRIGGER = re.compile(r"alert|[\w-]+(\.[\w-]+)+")
_TRIGGER_MEANT = {"cron": "scheduled", "timer": "scheduled", "api": "manual", "webhook": "manual"}
_INSTEAD_OF = {
    "data.find": "`data.filter` with `limit: 1`",
    "data.dedupe": "`data.set` with the filter `uniq`",
    "data.concat": "`data.set` with the filter `concat`",
    "data.aggregate": "`data.set` with the filters `group_by` and `sum`",
    "data.regexExtract": "`data.set` with the filters `split` and `slice`",
    "data.regexReplace": "`data.set` with the filter `replace`",
}


def structure_faults(review: Review) -> Iterator[Fault]:
    """Steps that are unknown, faulty or in a place where they cannot work."""
    definition = review.definition
    for index, trigger in enumerate(definition.triggers):
        yield from _trigger(review, ("triggers", index, "type"), trigger.type)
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


def _trigger(review: Review, at: Location, kind: str) -> Iterator[Fault]:
    """Not a rule of the model, as a definition that a run has stored must open whatever its trigger."""
    if kind in ("manual", "scheduled"):
        return
    if _ELASTICS_TRIGGER.fullmatch(kind):
        yield review.warning(at, f"only Elastic fires the `{kind}` trigger; here, start runs through the API")
        return
    hint = suggestion(_TRIGGER_MEANT.get(kind.lower(), kind.lower()), ("manual", "scheduled", "alert"))
    yield review.error(at, f"there is no trigger `{kind}`{hint or '; write `manual` or `scheduled`'}")


def _unusable(review: Review, at: Location, step: Unusable | Claim) -> Iterator[Fault]:
    if isinstance(step, Unusable) and step.type in STEP_TYPES:
        yield from review.document.explain(step.errors, at, STEP_TYPES[step.type])
        return
    yield review.error((*at, "type"), _about_unknown_type(step.type))


def _about_unknown_type(kind: str) -> str:
    family, dot, _ = kind.partition(".")
    if kind in _INSTEAD_OF:
        return f"only Elastic can run `{kind}`; use {_INSTEAD_OF[kind]}"
    if kind.startswith(_ELASTICS_OWN):
        return f"only Elastic can run `{kind}`; call its REST API with an `http` step and a connector"
    # Any two of one family look alike, though `data.sort` is no misspelling of `data.set`.
    known = {each.lower(): each for each in STEP_TYPES}
    if close := get_close_matches(kind[:100].lower(), known, n=1, cutoff=0.85 if dot else 0.6):
        return f"nodgate has no step type `{kind}`; did you mean `{known[close[0]]}`?"
    if dot and family not in ("chat", "data", "loop", "workflow"):
        return f"only Elastic's `{family}` connector can run `{kind}`; call that API with an `http` step"
    return f"nodgate has no step type `{kind}`; the types are {', '.join(sorted(STEP_TYPES))}"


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
    handling = step.on_failure
    at = (*at, "on-failure")
    if handling is None:
        return
    if handling.retry and not isinstance(step, Remote | PureStep):
        message = "`retry` is ignored here, as it would repeat writes or ask again; put it on the calls inside"
        yield review.warning((*at, "retry"), message)
    if (handling.hold or handling.correctable) and not isinstance(step, Remote):
        yield review.error(at, "only a call can be held for an operator; put `hold` or `correctable` on one")


# Gates

_MOST_FIELDS = 3


def gate_faults(review: Review) -> Iterator[Fault]:
    """Gates' policies and channels, and whether their cards can be decided on a phone."""
    for at, step in review.located:
        if isinstance(step, Gate):
            yield from _gate_names(review, (*at, "with"), step)
            yield from _card_advice(review, (*at, "with"), step)


def _gate_names(review: Review, at: Location, gate: Gate) -> Iterator[Fault]:
    around = review.surroundings
    policy = gate.with_.policy or "default"
    channels = gate.with_.channels
    if around and policy not in around.policies:
        fix = "add it under `policies`, or name another in `with.policy`"
        yield review.error((*at, "policy"), around.missing("policy", policy, around.policies, fix))
    if channels.webhook:
        yield from _connector(review, (*at, "channels", WEBHOOK_KIND), channels.webhook.connector_id)
    if around and channels.app and APP_PLATFORM not in around.platforms:
        yield review.error((*at, "channels"), f"`{APP_KIND}` needs a `{APP_PLATFORM}` section in the configuration")


def _card_advice(review: Review, at: Location, gate: Gate) -> Iterator[Fault]:
    message = gate.with_.message.strip()
    first_line, _, rest = message.partition("\n")
    if not first_line.startswith("#") and not any(mark in first_line for mark in "?？"):
        advice = "the card does not lead with the decision; start the message with a heading or a question"
        yield review.warning((*at, "message"), advice)
    if "{{" not in message and not rest.strip():
        advice = "the card shows no evidence; add the facts that the approver needs below its first line"
        yield review.warning((*at, "message"), advice)
    fields = gate.with_.form.get("properties", {}) if isinstance(gate, WaitForInput) else {}
    if len(fields) > _MOST_FIELDS:
        yield review.warning((*at, "schema"), f"the form has {len(fields)} fields; on a phone, keep to {_MOST_FIELDS}")


# Calls


def call_faults(review: Review) -> Iterator[Fault]:
    """Calls' connectors and compensations."""
    for at, step in review.located:
        if isinstance(step, Unusable) and step.type in ("http", WEBHOOK_KIND):
            name = review.written(at).get("connector-id")
            yield from _connector(review, (*at, "connector-id"), name if isinstance(name, str) else None)
        if isinstance(step, Remote):
            yield from _target(review, at, step)
            yield from _followups(review, at, step)
        if isinstance(step, Http):
            yield from _http(review, at, step)
    yield from _compensation_order(review)


def _connector(review: Review, at: Location, name: str | None) -> Iterator[Fault]:
    around = review.surroundings
    if around and name and "{" not in name and name not in around.connectors:
        yield review.error(at, around.missing("connector", name, around.connectors, "add it under `connectors`"))


def _target(review: Review, at: Location, step: Remote) -> Iterator[Fault]:
    around = review.surroundings
    if isinstance(step, Child):
        name = step.with_.workflow_id
        if around and "{" not in name and name not in around.workflows:
            fix = "its id is its file's name without the ending"
            yield review.error((*at, "with", "workflow-id"), around.missing("workflow", name, around.workflows, fix))
    elif step.kind != APP_KIND or (around and ("connector", step.connector_id) in around.foreign):
        yield from _connector(review, (*at, "connector-id"), step.connector_id)
    elif around and APP_PLATFORM not in around.platforms and step.connector_id not in around.connectors:
        yield review.error((*at, "type"), f"`{step.type}` needs a `{APP_PLATFORM}` section in the configuration")


def _followups(review: Review, at: Location, step: Remote) -> Iterator[Fault]:
    for suffix, followup in step.followups.items():
        yield from _connector(review, (*at, *suffix, "connector-id"), followup.connector_id)
        if not step.is_write:
            yield review.error((*at, *suffix), f"a read has nothing to {suffix[0]}; remove this")
        elif not (followup.connector_id or step.connector_id or followup.with_.url):
            yield review.error((*at, *suffix), f"`{suffix[0]}` needs a `connector-id` or `with.url`")
    if step.compensate and step.compensate.reconcile:
        lookup = step.compensate.reconcile
        yield from _connector(review, (*at, "compensate", "reconcile", "connector-id"), lookup.connector_id)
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
        for other in others:
            is_faulty = other in review.unread_steps or isinstance(review.definition.by_name.get(other), Unusable)
            if other not in after and not is_faulty:
                yield review.error(places[name], f"no step `{other}` has a compensation{suggestion(other, after)}")
    try:
        TopologicalSorter(after).prepare()
    except CycleError as cycle:
        names = cycle.args[1]
        yield review.error(
            places[names[0]], f"these compensations wait for each other: {', '.join(names)}; drop one `after`"
        )


def outcome_faults(review: Review) -> Iterator[Fault]:
    """Steps that do not reckon with how an earlier write can end: undone by a no, or settled with no reply."""
    places = {id(step): at for at, step in review.located}
    for at, step in review.located:
        yield from _tests_of_a_status(review, at, step)
        for gate, write in _sent_only_on_a_no(review, step):
            yield from _second_undo(review, places[id(write)], gate, write)


def _tests_of_a_status(review: Review, at: Location, step: BaseStep) -> Iterator[Fault]:
    tested = {str(path[1]) for path in _steering(step) if path[:1] + path[2:] == ("steps", "output", "status")}
    for name in sorted(tested):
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
        if not isinstance(held, Remote) or held.compensate is None:
            continue
        undo = held.compensate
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
    """What the condition gives once the gate has been approved, or None if that depends on more."""
    reads = condition_reads(condition)
    steps: dict[object, object] = {path[1]: Pending(str(path[1])) for path in reads if len(path) > 1}
    steps[gate.name] = {"output": {"approved": True, "response": {"approved": True}}}
    try:
        return evaluate_partial(condition, {str(path[0]): Pending(str(path[0])) for path in reads} | {"steps": steps})
    except ExpressionError:
        return None


# Credentials

_CREDENTIAL_FOUND = "this looks like a secret; move it to a connector in the configuration"
_KNOWN_SECRETS = re.compile(
    r"xox[abpe]-[0-9]{6,}-[0-9A-Za-z-]{8,}|xapp-1-[0-9A-Za-z-]{16,}"
    r"|hooks\.[\w.-]{1,60}/services/T\w+/B\w+/(?!X+\b)\w{16,}"
    r"|webhook/send\?key=[0-9a-f]{8}-[0-9a-f-]{27}"
    r"|\bAKIA[0-9A-Z]{16}\b|\bgh[pousr]_[0-9A-Za-z]{30,}|\bsk[-_](?=[\w-]*\d)[\w-]{24,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----"
    r"|://[^/\s:@{<$]+:[^/\s@{<$]{6,}@"
)
_SECRET_NAME = re.compile(r"(authorization|api[-_]?key|secret|token|password)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"((Bearer|Basic|ApiKey|Token) )?(?=\S*\d)(?=\S*[A-Za-z])[\w+/=.~-]{12,}", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"your|example|replace|change|redacted|placeholder|xxxx|__", re.IGNORECASE)


def secret_faults(review: Review) -> Iterator[Fault]:
    """Credentials written into a definition, which every run stores and the API returns."""
    # By line, so that comments are covered too: the whole text is stored.
    for number, line in enumerate(review.document.source.split("\n"), 1):
        if _KNOWN_SECRETS.search(line) or (review.surroundings and review.surroundings.holds_secret(line)):
            yield Fault(review.document.file, number, _CREDENTIAL_FOUND)
    for at, text in texts((), review.document.data):
        if _SECRET_NAME.search(str(at[-1])) and _SECRET_VALUE.fullmatch(text) and not _PLACEHOLDER.search(text):
            yield review.error(at, _CREDENTIAL_FOUND)
