"""Keeps a policy from deciding by a value that a data step made out of a missing or mistyped one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Path, Pending, condition_reads, judge, template_reads
from nodgate_engine.expressions.conditions import doubt_in
from nodgate_engine.runs.computing import item_places, list_of, templates_of_field
from nodgate_engine.runs.context import overlaps
from nodgate_engine.runs.records import Checkpoint
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.walker import Walker
from nodgate_engine.workflow.steps import Child, DataFilter, DataMap, DataSet, Gate, Pure

_Doubt = tuple[tuple[str, ...], str]
_DERIVED = [("variables",), ("steps",)]


def note_doubts(walker: Walker, rules: Rules, step: Pure | Child, place: Place) -> None:
    """Call before the step is worked out, as it may overwrite what it reads."""
    reads = _policy_reads(rules)
    calls = overlaps(reads, [("inputs",)]) and any(
        isinstance(each, Child) for each in walker.definition.by_name.values()
    )
    if not calls and not overlaps(reads, _DERIVED):
        return
    state, at = walker.checkpoint, ("steps", step.name, "input" if isinstance(step, Child) else "output")
    found = [((*at, *field), reason) for field, reason in _doubts(walker, step, place)]
    written: list[Path] = [at]
    if isinstance(step, DataSet):
        found += [(("variables", path[-1]), reason) for path, reason in found]
        written += [("variables", key) for key in step.with_]
    state.doubts = [doubt for doubt in state.doubts if not overlaps([doubt[0]], written)] + found


def doubts_for_child(state: Checkpoint, step: str) -> list[_Doubt]:
    return [(("inputs", *path[3:]), reason) for path, reason in state.doubts if path[:3] == ("steps", step, "input")]


def policy_context(walker: Walker, rules: Rules, gate: Gate, place: Place) -> dict[str, Any]:
    """The context, less what is in doubt. Raises StepError if the gate's routing hangs on that."""
    state = walker.checkpoint
    context = _without_doubts(walker.context(place), state)
    for number, rule in enumerate(rules.routing if _all(state) else (), 1):
        matches = (gate.with_.policy or "default") in rule.instead_of and rule.matches(number, context)
        if matches is None:
            reason = _reason(state, condition_reads(rule.when))
            raise StepError("PolicyError", f"routing rule {number} cannot be applied: {reason}")
        if matches:
            break
    return context


def _policy_reads(rules: Rules) -> list[Path]:
    conditions = [*(rule.when for rule in rules.routing), *(each.auto_when for each in rules.policies.values())]
    return [path for condition in conditions if condition for path in condition_reads(condition)]


def _doubts(walker: Walker, step: Pure | Child, place: Place) -> Iterator[_Doubt]:
    """The fields of what the step gives that are in doubt; none, for all of it."""
    state = walker.checkpoint
    context = _without_doubts(walker.context(place), state)

    def doubt(template: Any, names: dict[str, Any]) -> str | None:
        reason = doubt_in(template, context | names)
        return _reason(state, template_reads(template)) if reason == "" else reason

    given = step.with_.inputs if isinstance(step, Child) else next(step.templates())[1]
    if isinstance(step, DataSet | Child) and isinstance(given, dict):
        yield from (((key,), reason) for key, value in given.items() if (reason := doubt(value, {})))
    elif reason := doubt(given, {}):
        yield (), reason
    elif isinstance(step, DataMap):
        for field in step.with_.fields:
            templates = templates_of_field(walker, step, field, place)
            if reason := next(filter(None, (doubt(template, inside.names) for template, inside in templates)), None):
                yield (field,), reason
    elif isinstance(step, DataFilter) and isinstance(condition := step.with_.condition, str):
        try:
            if any(judge(condition, context | names) is None for names in _items(walker, step, place)):
                yield (), _reason(state, condition_reads(condition))
        except ExpressionError as error:
            yield (), str(error)


def _items(walker: Walker, step: DataMap | DataFilter, place: Place) -> Iterator[dict[str, Any]]:
    items = list_of(walker, step.items, step.name, place)
    return (inside.names for inside in item_places(step, items if isinstance(items, list) else [], place))


def _all(state: Checkpoint) -> list[_Doubt]:
    return [*state.doubts, *((tuple(path), reason) for path, reason in (state.parent or {}).get("doubts", ()))]


def _reason(state: Checkpoint, reads: Iterable[Path]) -> str:
    roots = [path[:2] for path in reads]
    return next((reason for path, reason in _all(state) if overlaps([path], roots)), "a value that it reads is missing")


def _without_doubts(context: dict[str, Any], state: Checkpoint) -> dict[str, Any]:
    for path, _ in _all(state):
        context = _blanked(context, path)
    return context


def _blanked(value: Any, path: tuple[str, ...]) -> Any:
    """A path leads through every item of a list."""
    if not path:
        return Pending("in doubt")
    if isinstance(value, list):
        return [_blanked(item, path) for item in value]
    with suppress(KeyError, TypeError):
        return value | {path[0]: _blanked(value[path[0]], path[1:])}
    return value
