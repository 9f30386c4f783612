"""Faults that show only when a workflow is read as a whole, or beside the configuration."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from nodgate_engine.expressions import ExpressionError, Path, condition_reads, parse_path, template_reads
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.document import Document, Fault, Location, suggestion
from nodgate_engine.workflow.steps import STEP_TYPES, BaseStep, Gate, Http, Unusable, WaitForInput

MAX_STEPS = 1000
_STEP_FIELDS = ("output", "error", "input")
_GATE_OUTPUT = ("response", "respondedBy", "respondedAt", "channel")
_HTTP_OUTPUT = ("status", "statusText", "headers", "data")


@dataclass(frozen=True)
class Surroundings:
    """The names that the configuration offers to workflows."""

    policies: Collection[str]
    connectors: Collection[str]
    platforms: Collection[str]


class Checker:
    def __init__(self, document: Document, definition: Definition, surroundings: Surroundings | None) -> None:
        self._document = document
        self._definition = definition
        self._surroundings = surroundings
        self._fault = document.fault

    def faults(self) -> Iterator[Fault]:
        located = list(self._definition.located())
        if len(located) > MAX_STEPS:
            yield self._fault(("steps",), f"there are more than {MAX_STEPS:,} steps; split the workflow")
            return
        yield from self._top_level()
        seen: set[str] = set()
        for at, step in located:
            if step.name in seen:
                yield self._fault((*at, "name"), f"another step is already named `{step.name}`; rename one")
            seen.add(step.name)
            yield from self._step(at, step)

    def _top_level(self) -> Iterator[Fault]:
        for index, trigger in enumerate(self._definition.triggers):
            if trigger.type != "manual":
                message = f"the `{trigger.type}` trigger never fires here; start runs through the API"
                yield self._fault(("triggers", index), message, warning=True)
        yield from self._expression(("triggers",), template_reads, self._definition.input_schema)
        if handling := self._definition.settings.on_failure:
            at = ("settings", "on-failure")
            yield from self._expression((*at, "continue"), condition_reads, handling.continue_)
            if handling.retry and handling.retry.condition:
                yield from self._expression((*at, "retry"), condition_reads, handling.retry.condition)

    def _step(self, at: Location, step: BaseStep) -> Iterator[Fault]:
        if isinstance(step, Unusable):
            yield from self._unusable(at, step)
        for suffix, condition in step.conditions():
            if condition:
                yield from self._expression((*at, *suffix), condition_reads, condition)
        for suffix, value in step.templates():
            for place, text in _texts((*at, *suffix), value):
                yield from self._expression(place, template_reads, text)
        if isinstance(step, Http):
            yield from self._http(at, step)
        if isinstance(step, Gate):
            yield from self._gate(at, step)

    def _unusable(self, at: Location, step: Unusable) -> Iterator[Fault]:
        if step.type in STEP_TYPES:
            yield from self._document.explain(step.errors, at, STEP_TYPES[step.type])
        else:
            hint = suggestion(step.type, STEP_TYPES) or f"; the types are {', '.join(STEP_TYPES)}"
            yield self._fault((*at, "type"), f"unknown step type `{step.type}`{hint}")

    def _expression(self, at: Location, reads: Callable[[Any], frozenset[Path]], text: Any) -> Iterator[Fault]:
        try:
            paths = reads(text)
        except ExpressionError as error:
            yield self._fault(at, str(error))
            return
        for path in paths:
            if problem := self._path_problem(path):
                yield self._fault(at, problem)

    def _path_problem(self, path: Path) -> str | None:
        if path[0] != "steps" or len(path) < 2:
            return None
        name, steps = str(path[1]), self._definition.by_name
        if name not in steps:
            return f"there is no step named `{name}`" + (suggestion(name, steps) or "; check the name")
        step = steps[name]
        if isinstance(step, Unusable) or len(path) < 3:
            return None
        if path[2] not in _STEP_FIELDS:
            return f"`steps.{name}` has no `{path[2]}`; it has {', '.join(_STEP_FIELDS)}"
        return _output_problem(step, path[3:]) if path[2] == "output" and path[3:] else None

    def _http(self, at: Location, step: Http) -> Iterator[Fault]:
        if step.connector_id is None and step.with_.url is None:
            yield self._fault(at, "an http step needs a `connector-id` or `with.url`")
        yield from self._connector((*at, "connector-id"), step.connector_id)
        if step.with_.fetcher:
            message = "`fetcher` is ignored: certificates are always checked, and redirects are not followed"
            yield self._fault((*at, "with", "fetcher"), message, warning=True)
        body = step.with_.body
        if isinstance(body, dict) and "msgtype" in body:
            for key in sorted(body.keys() & {"mentioned_list", "mentioned_mobile_list"}):
                message = f"WeCom reads `{key}` only inside `text`; nodgate moves it there, and so should you"
                yield self._fault((*at, "with", "body", key), message, warning=True)

    def _watch_problem(self, gate: Gate, text: str) -> str | None:
        try:
            path = parse_path(text)
        except ExpressionError as error:
            return str(error)
        earlier = takewhile(lambda step: step is not gate, self._definition.by_name.values())
        reads = [step.name for step in earlier if isinstance(step, Http) and not step.is_write]
        if path[0] != "steps" or path[2:3] != ("output",) or path[1] not in reads:
            return f"`{text}` cannot be read again; watch `steps.NAME.output…` of an earlier http step that reads"
        return self._path_problem(path)

    def _gate(self, at: Location, step: Gate) -> Iterator[Fault]:
        for index, text in enumerate(step.with_.watch):
            if problem := self._watch_problem(step, text):
                yield self._fault((*at, "with", "watch", index), problem)
        inputs = self._definition.input_schema.get("properties", {})
        for index, name in enumerate(step.with_.editable):
            if name not in inputs:
                hint = suggestion(name, inputs) or "; `editable` lists names from `inputs`"
                yield self._fault((*at, "with", "editable", index), f"there is no input `{name}`{hint}")
        if self._surroundings is None:
            return
        policy, known = step.with_.policy or "default", self._surroundings.policies
        if policy not in known:
            hint = suggestion(policy, known) or "; add it under `policies`, or name another in `with.policy`"
            yield self._fault((*at, "with", "policy"), f"there is no policy `{policy}`{hint}")
        channels = step.with_.channels
        if channels.slack:
            yield from self._connector((*at, "with", "channels", "slack"), channels.slack.connector_id)
        if channels.slack_api and "slack" not in self._surroundings.platforms:
            yield self._fault((*at, "with", "channels"), "`slack_api` needs a `slack` section in the configuration")

    def _connector(self, at: Location, name: str | None) -> Iterator[Fault]:
        if self._surroundings and name and "{" not in name and name not in self._surroundings.connectors:
            hint = suggestion(name, self._surroundings.connectors) or "; add it under `connectors`"
            yield self._fault(at, f"there is no connector `{name}`{hint}")


def _output_problem(step: BaseStep, path: Path) -> str | None:
    """A misspelt field matches nothing, which under `not` would let a write through."""
    if isinstance(step, Http):
        known: tuple[str, ...] = _HTTP_OUTPUT
    elif isinstance(step, WaitForInput) and not step.with_.form.get("properties"):
        return None
    elif isinstance(step, Gate):
        fields = tuple(step.with_.form["properties"]) if isinstance(step, WaitForInput) else ("approved",)
        path, known = (path[1:], fields) if path[0] == "response" and path[1:] else (path, fields + _GATE_OUTPUT)
    else:
        return None
    if path[0] in known:
        return None
    return f"the output of `{step.name}` has no `{path[0]}`; it has {', '.join(known)}"


def _texts(at: Location, value: Any) -> Iterator[tuple[Location, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts((*at, key), item)
