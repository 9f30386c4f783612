"""What came of a run, and how that differs from an `expect`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from nodgate_bot.sandbox.replies import Received
from nodgate_bot.sandbox.scenarios import differences
from nodgate_bot.sandbox.scenarios.differences import Fields
from nodgate_bot.sandbox.scenarios.files import Place
from nodgate_bot.sandbox.scenarios.format import Expect, Outcome
from nodgate_engine.calls import platform_of_app
from nodgate_engine.records import IN_DOUBT, Operation, RunSnapshot
from nodgate_engine.values import parse_json
from nodgate_engine.workflow.document import Fault

_FAILURES = ("failed", "compensated", "held", "unknown")


@dataclass
class Observed:
    outcome: Outcome
    error: str = ""
    asked: set[str] = field(default_factory=set)
    waiting_for: set[str] = field(default_factory=set)
    policies: list[str] = field(default_factory=list)
    writes: list[Fields] = field(default_factory=list)
    outputs: dict[str, Any] = field(default_factory=dict)


def summarise(snapshot: RunSnapshot, asked: set[str], received: Sequence[Received]) -> Observed:
    run = snapshot.runs[0].run
    operations = [each for detail in snapshot.runs for each in detail.operations]
    requests = sorted((each for detail in snapshot.runs for each, _ in detail.requests), key=lambda r: r.created_at)
    outcome: Outcome = run.outcome or "waiting"
    error = _in_words(run.error) or next((each.ballot.problem for each in requests[-1:]), "")
    if run.outcome is None and snapshot.held:
        in_doubt = [each for each in operations if each.state in IN_DOUBT]
        stuck = (in_doubt or [each for each in operations if each.state == "failed"])[-1:]
        outcome = "unknown" if in_doubt else "held"
        error = next((f"{each.step}: {_in_words(each.outcome.error) or each.evidence.problem}" for each in stuck), "")
    return Observed(
        outcome,
        error,
        asked,
        snapshot.may_approve,
        [each.policy for each in requests],
        _writes(operations, received),
        run.checkpoint.outputs or {},
    )


def faults(expect: Expect, observed: Observed, place: Place, key_of: Callable[[str], str]) -> Iterator[Fault]:
    """A refusal or a failure must be expected, as it would meet `writes: []` by accident."""
    if expect.outcome != observed.outcome and (expect.outcome or observed.outcome == "refused"):
        wanted = f"expected {expect.outcome}, but it" if expect.outcome else "it"
        yield (place / "outcome").fault(f"outcome: {wanted} was {observed.outcome}{_because(observed)}")
        if observed.outcome == "refused":
            return
    if observed.outcome in _FAILURES and not (expect.outcome or expect.error):
        fix = f"if that is right, write `outcome: {observed.outcome}`"
        yield place.fault(f"outcome: it was {observed.outcome}{_because(observed)}; {fix}")
    if expect.error and expect.error not in observed.error:
        found = f"it was: {observed.error}" if observed.error else "there was none"
        yield (place / "error").fault(f"error: expected one with `{expect.error}`, but {found}")
    for key, names, people in (
        ("asked", expect.asked, observed.asked),
        ("waiting_for", expect.waiting_for, observed.waiting_for),
    ):
        if names is not None and set(map(key_of, names)) != people:
            yield (place / key).fault(f"{key}: expected {_listed(sorted(names))}, but it was {_listed(sorted(people))}")
    if expect.policies is not None and list(expect.policies) != observed.policies:
        found = f"but it was {_listed(observed.policies)}"
        yield (place / "policies").fault(f"policies: expected {_listed(expect.policies)}, {found}")
    if expect.writes is not None and (
        shown := differences.of_writes(expect.writes, observed.writes, any_order=expect.any_order)
    ):
        yield (place / "writes").fault(f"writes differ {shown}")
    if expect.outputs is not None and (shown := differences.of_values(expect.outputs, observed.outputs)):
        yield (place / "outputs").fault(f"outputs differ {shown}")


def _because(observed: Observed) -> str:
    if observed.waiting_for:
        return f" for {_listed(sorted(observed.waiting_for))}"
    if observed.outcome == "waiting" and not observed.error:
        return " (nobody can approve now; if the policy names a group, list its members under `groups`)"
    return f" ({observed.error})" if observed.error else ""


def _listed(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"


def _in_words(error: dict[str, Any] | None) -> str:
    return f"{error['type']}: {error['message']}" if error else ""


def _writes(operations: Sequence[Operation], received: Sequence[Received]) -> list[Fields]:
    """Calls are taken from the wire, so a repeat shows. A report is one write, however many parts it took."""
    calls = {each.id for each in operations if not each.plan.part}
    timed: list[tuple[float, Fields]] = [
        (each.at, {"connector": each.connector, "call": each.readable_call, "body": each.body})
        for each in received
        if each.is_write and each.fault != "down" and _belongs_to(calls, each)
    ]
    timed += [(each.created_at, message) for each in operations for message in _messages(each)]
    return [write for _, write in sorted(timed, key=lambda each: each[0])]


def _belongs_to(operations: set[str], received: Received) -> bool:
    """An earlier run may still write. A workflow may also give a key of its own, which names no operation."""
    key = received.headers["idempotency-key"]
    return not key.startswith("op_") or key.partition(".")[0] in operations


def _messages(operation: Operation) -> list[Fields]:
    """What it sent as a report or through a chat app, neither of which goes to the stand-in as one call."""
    call = operation.plan.call
    part = operation.plan.part
    if not operation.plan.is_write or not operation.tries.sent:
        return []
    if part and call.destination and part.index == 0:
        return [{"to": call.destination.address, "text": call.text, "files": [each.name for each in call.files]}]
    if not part and platform_of_app(call.connector):
        heading = {"connector": call.connector, "call": f"{call.method} /{call.path.lstrip('/')}"}
        return [heading | {"body": parse_json(body or "null")} for body in call.bodies[: operation.tries.part + 1]]
    return []
