"""Faults in what is written: unknown or misplaced steps, gates that cannot be answered, and credentials."""

import re
from collections.abc import Iterator

from nodgate_engine.workflow.checks import calls
from nodgate_engine.workflow.checks.review import Review, texts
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
    WaitForInput,
)
from nodgate_engine.workflow.steps.slack import APP_KIND, APP_PLATFORM, WEBHOOK_KIND

_ELASTICS_OWN = ("elasticsearch.", "kibana.", "cases.", "security.", "ai.")

_MOST_FIELDS = 3

_MESSAGE = "this looks like a secret; move it to a connector in the configuration"
_KNOWN_FORMS = re.compile(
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


def gate_faults(review: Review) -> Iterator[Fault]:
    for at, step in review.located:
        if isinstance(step, Gate):
            yield from _names(review, (*at, "with"), step)
            yield from _advice(review, (*at, "with"), step)


def _names(review: Review, at: Location, gate: Gate) -> Iterator[Fault]:
    around, policy, channels = review.surroundings, gate.with_.policy or "default", gate.with_.channels
    if around and policy not in around.policies:
        hint = suggestion(policy, around.policies) or "; add it under `policies`, or name another in `with.policy`"
        yield review.error((*at, "policy"), f"there is no policy `{policy}`{hint}")
    if channels.webhook:
        yield from calls.check_connector(review, (*at, "channels", WEBHOOK_KIND), channels.webhook.connector_id)
    if around and channels.app and APP_PLATFORM not in around.platforms:
        yield review.error((*at, "channels"), f"`{APP_KIND}` needs a `{APP_PLATFORM}` section in the configuration")


def _advice(review: Review, at: Location, gate: Gate) -> Iterator[Fault]:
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


def secret_faults(review: Review) -> Iterator[Fault]:
    # By line, so that comments are covered too: the whole text is stored.
    for number, line in enumerate(review.document.source.split("\n"), 1):
        if _KNOWN_FORMS.search(line) or (review.surroundings and review.surroundings.holds_secret(line)):
            yield Fault(review.document.file, number, _MESSAGE)
    for at, text in texts((), review.document.data):
        if _SECRET_NAME.search(str(at[-1])) and _SECRET_VALUE.fullmatch(text) and not _PLACEHOLDER.search(text):
            yield review.error(at, _MESSAGE)
