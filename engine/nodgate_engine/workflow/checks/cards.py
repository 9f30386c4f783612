"""Gates: their policies and channels, and whether their cards can be decided on a phone."""

from collections.abc import Iterator

from nodgate_engine.workflow.checks import writes
from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Fault, Location, suggestion
from nodgate_engine.workflow.steps import Gate, WaitForInput

_MOST_FIELDS = 3


def faults(review: Review) -> Iterator[Fault]:
    for at, step in review.located:
        if isinstance(step, Gate):
            yield from _names(review, (*at, "with"), step)
            yield from _advice(review, (*at, "with"), step)


def _names(review: Review, at: Location, gate: Gate) -> Iterator[Fault]:
    around, policy, channels = review.surroundings, gate.with_.policy or "default", gate.with_.channels
    if around and policy not in around.policies:
        hint = suggestion(policy, around.policies) or "; add it under `policies`, or name another in `with.policy`"
        yield review.error((*at, "policy"), f"there is no policy `{policy}`{hint}")
    if channels.slack:
        yield from writes.connector(review, (*at, "channels", "slack"), channels.slack.connector_id)
    if around and channels.slack_api and "slack" not in around.platforms:
        yield review.error((*at, "channels"), "`slack_api` needs a `slack` section in the configuration")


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
