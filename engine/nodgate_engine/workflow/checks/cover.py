"""Writes that their connector would refuse: those with no gate, and those whose gate has the wrong policy."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

from nodgate_engine.calls import MAY_ONLY_READ, ONLY_READ, app_connector, platform_of_app
from nodgate_engine.expressions import (
    ExpressionError,
    Path,
    Pending,
    evaluate_partial,
    render,
    render_partial,
    template_reads,
)
from nodgate_engine.people import Address
from nodgate_engine.workflow.checks.review import Review, Surroundings
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.document import Fault, Location
from nodgate_engine.workflow.steps import (
    MAX_RUN_DEPTH,
    BaseStep,
    ChatSend,
    Child,
    Claim,
    Condition,
    DataSet,
    Fail,
    Foreach,
    Gate,
    If,
    Loop,
    LoopControl,
    OnFailure,
    Output,
    Parallel,
    Remote,
    Steps,
    Switch,
    Unusable,
)
from nodgate_engine.workflow.steps.slack import APP_KIND, APP_PLATFORM

# Which gates come before each step

_TIMED_OUT = {
    "error": {"type": "TimeoutError", "message": Pending("message")},
    "output": {"approved": False, "response": {"approved": False}, "respondedBy": "system", "channel": "timeout"},
}


@dataclass(frozen=True)
class Cover:
    """Which gates a run can have passed on reaching a step."""

    policies: frozenset[str | None] = frozenset()
    """Those that the gates before it name, and None for a form."""
    unasked: bool = True
    """A run can get here with nobody's answer."""
    asked_when: frozenset[Condition] = frozenset()
    """Conditions under which a gate has asked."""
    unanswered: frozenset[str] = frozenset()
    """Gates after whose timeout the run goes on, to the steps that read their answer."""
    timed_out: bool = False
    """This is such a step."""

    @property
    def has_gap(self) -> bool:
        return self.unasked or self.timed_out

    def under(self, outer: "Cover") -> "Cover":
        """This cover in a child workflow, whose caller had that one."""
        return replace(self if outer.has_gap else outer, policies=self.policies | outer.policies)

    def __or__(self, other: "Cover") -> "Cover":
        return Cover(
            self.policies | other.policies,
            self.unasked or other.unasked,
            self.asked_when & other.asked_when,
            self.unanswered | other.unanswered,
            self.timed_out or other.timed_out,
        )


class Routes:
    """Follows every route through a workflow, to find which gates can have been answered at each step."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._sharing_a_fallback: list[Cover] = []
        self._out_of_scope: set[str] = set()
        self._covers: dict[int, Cover] = {}
        self._block(definition.steps, Cover())
        if shared := definition.settings.on_failure:
            self._block(shared.fallback, _any_of(self._sharing_a_fallback or [Cover(unasked=False)]))

    def cover_of(self, step: BaseStep) -> Cover:
        return self._covers[id(step)]

    def _block(self, steps: Steps, cover: Cover) -> Cover:
        for step in steps:
            cover = self._step(step, cover)
        return cover

    def _step(self, step: BaseStep, before: Cover) -> Cover:
        guard = step.guard if isinstance(step.guard, str | bool) else None
        here = before if guard is None else self._under(step, guard, True, before)
        self._covers[id(step)] = here
        after = self._inside(step, here)
        after = self._failure(step, here, after)
        if guard is None:
            return after
        skipped = self._under(step, guard, False, before)
        return self._joined(guard, after, skipped, before)

    def _inside(self, step: BaseStep, here: Cover) -> Cover:
        if isinstance(step, Gate):
            policy = (step.with_.policy or "default") if step.is_approval else None
            return replace(here, policies=here.policies | {policy}, unasked=False, timed_out=False)
        if isinstance(step, Output | Fail | LoopControl):
            return replace(here, unasked=False)  # no route goes on from here
        if isinstance(step, If):
            then = self._block(step.steps, self._under(step, step.condition, True, here))
            otherwise = self._block(step.else_, self._under(step, step.condition, False, here))
            return self._joined(step.condition, then, otherwise, here)
        ends = [self._block(body, self._entry(step, index, here)) for index, (_, body) in enumerate(step.bodies())]
        if isinstance(step, Unusable):  # its own fault is reported, and should cause no others
            asks = step.type.startswith("waitFor") or not all(end.unasked for end in ends)
            return replace(_any_of(ends), unasked=here.unasked and not asks)
        if isinstance(step, Loop):
            self._out_of_scope.update(member.name for member in step.family)
        if isinstance(step, Loop | Parallel) or not ends:
            return here
        return replace(_any_of(ends), timed_out=here.timed_out)

    def _failure(self, step: BaseStep, here: Cover, after: Cover) -> Cover:
        handling = step.on_failure if isinstance(step.on_failure, OnFailure) else None
        # A gate that fails has no answer. After any other step's failure, the gates inside it withhold or cover.
        failed = here if isinstance(step, Gate) else after
        if handling is None and step.takes_default_handling:
            self._sharing_a_fallback.append(failed)
            handling = self._definition.settings.on_failure
        elif handling:
            failed = self._block(handling.fallback, failed)
        if handling is None or handling.continue_ is False:
            return after
        unanswered = {gate.name for gate in step.gates_in_scope if here.unasked}
        return replace(after, policies=after.policies | failed.policies, unanswered=after.unanswered | unanswered)

    @staticmethod
    def _joined(condition: Condition, then: Cover, otherwise: Cover, before: Cover) -> Cover:
        asked_when = before.asked_when if then.unasked or not before.unasked else before.asked_when | {condition}
        return replace(then | otherwise, asked_when=asked_when, timed_out=before.timed_out)

    def _under(self, step: BaseStep, condition: Condition, answer: bool, cover: Cover) -> Cover:
        """Of the routes on which a condition gives this answer."""

        def possible(gates: dict[str, Any]) -> bool:
            with suppress(ExpressionError):
                return evaluate_partial(condition, self._context(step, gates)) in (answer, None)
            return True

        unasked = cover.unasked and not (answer and condition in cover.asked_when) and possible({})
        timed_out = any(possible({name: _TIMED_OUT}) for name in cover.unanswered & _steps_read(step))
        return replace(cover, unasked=unasked, timed_out=cover.timed_out or timed_out)

    def _entry(self, step: BaseStep, index: int, cover: Cover) -> Cover:
        """Of the routes into one of a step's bodies."""
        if not isinstance(step, Switch):
            return cover

        def possible(gates: dict[str, Any]) -> bool:
            with suppress(ExpressionError):
                values = render_partial(
                    [step.expression, *(case.match for case in step.cases)], self._context(step, gates)
                )
                if not any(isinstance(value, Pending) for value in values):
                    wanted, *matches = (render("{{ value }}", {"value": value}) for value in values)
                    return index == [*matches, wanted].index(wanted)
            return True

        timed_out = any(possible({name: _TIMED_OUT}) for name in cover.unanswered & _steps_read(step))
        return replace(cover, unasked=cover.unasked and possible({}), timed_out=cover.timed_out or timed_out)

    def _context(self, step: BaseStep, gates: dict[str, Any]) -> dict[str, Any]:
        """All is unknown, except that no gate in scope has asked but these."""
        steps = self._definition.by_name
        read = _steps_read(step)
        in_scope = {name for name in read - self._out_of_scope if isinstance(steps.get(name), Gate)}
        others = {name: Pending(name) for name in read - in_scope}
        return {str(path[0]): Pending(str(path[0])) for path in step.steering} | {"steps": others | gates}


def _steps_read(step: BaseStep) -> set[str]:
    with suppress(ExpressionError):
        return {str(path[1]) for path in step.steering if path[0] == "steps" and path[1:]}
    return set()


def _any_of(covers: Iterable[Cover]) -> Cover:
    return reduce(Cover.__or__, covers)


# The faults

_TEMPLATE = re.compile(r"\$?\{[{%].*[%}]\}", re.DOTALL)
_UNCONFIGURED = Surroundings(policies=(), connectors={}, platforms=(), holds_secret=lambda _: False, workflows=())


@dataclass(frozen=True)
class _Write:
    """A write that needs a gate, with the gates that it has so far."""

    at: Location
    name: str
    connector: str | None
    cover: Cover
    policies: tuple[str, ...] = ()
    """Its connector takes an approval under one of these."""
    callers_value: str | None = None

    def called_under(self, outer: Cover) -> "_Write":
        return replace(self, cover=self.cover.under(outer))


def cover_faults(review: Review) -> Iterator[Fault]:
    graph = _CallGraph(review)
    for write in graph.writes(review.workflow_id, ()):
        if not graph.is_met(write) and not graph.is_left_to_a_caller(write, by_name=True):
            fault = _fault(review, graph, write)
            # A templated `workflow-id` may name this one, or may never.
            yield replace(fault, warning=fault.warning or graph.is_left_to_a_caller(write, by_name=False))
    for at, step in review.located:
        if isinstance(step, Remote):
            yield from _false_reads(review, at, step)
            correctable = step.on_failure and step.on_failure.correctable
            if correctable and step.is_write and not graph.routes(review.workflow_id).cover_of(step).policies:
                yield review.error(at, "a corrected step is approved again, so it needs a gate before it; add one")


def _fault(review: Review, graph: "_CallGraph", write: _Write) -> Fault:
    cover = write.cover
    name = write.name
    if not graph.has_policy(write):
        fix = f"put a gate with `policy: {write.policies[0]}` before it"
        return review.error(write.at, f"connector `{write.connector}` would refuse the write `{name}`; {fix}")
    allow = _allowance(write)
    if cover.timed_out:
        problem = f"the write `{name}` is refused, and fails the run, when nobody answers the gate in time"
        return review.warning(write.at, f"{problem}; test that the gate has no `error`{allow}")
    if cover.policies:
        problem = f"the write `{name}` is refused, and fails the run, whenever its gate is skipped"
        return review.warning(write.at, f"{problem}; always ask and let the policy's `auto_when` approve{allow}")
    problem = f"no gate covers the write `{name}`"
    if write.callers_value:
        problem += f", and the caller chooses its `{write.callers_value}`"
    message = f"{problem}; put a gate before it{allow}"
    if review.surroundings is None:
        return review.warning(write.at, f"{message}. With --config, this is an error unless it is allowed")
    undecided = _TEMPLATE.search(write.connector or "") and review.surroundings.unapproved_writes
    report = review.warning if undecided else review.error
    return report(write.at, message)


def _allowance(write: _Write) -> str:
    """The end of a sentence that says how an admin can allow this write without a gate."""
    if write.policies:
        return ""
    if platform := platform_of_app(write.connector):
        return f", or have the admin set `{platform}.unapproved_writes: true`"
    if write.connector is None:
        return ", or send it through a connector that has `unapproved_writes: true`"
    name = "NAME" if _TEMPLATE.search(write.connector) else write.connector
    return f", or have the admin set `connectors.{name}.unapproved_writes: true`"


def _false_reads(review: Review, at: Location, step: Remote) -> Iterator[Fault]:
    """A read is on no card and has no approval, so nothing that plainly writes may pass for one."""
    around = review.surroundings or _UNCONFIGURED
    reads: dict[Location, tuple[str | None, str]] = {}
    if not step.is_write:
        reads["effect", "read-only"] = step.connector_id, step.request["method"]
    if step.reconcile:
        reads["reconcile", "with"] = step.reconcile.connector_id or step.connector_id, step.reconcile.with_.method
    undo = step.compensate
    if undo and undo.reconcile:
        connector = undo.reconcile.connector_id or undo.connector_id or step.connector_id
        reads["compensate", "reconcile", "with"] = connector, undo.reconcile.with_.method
    for suffix, (connector, method) in reads.items():
        fix = "remove `read-only`, and put a gate before it" if suffix[0] == "effect" else "look it up with a GET"
        if method not in ONLY_READ and around.connectors.get(connector or ""):
            yield review.error((*at, *suffix), f"connector `{connector}` takes only GET and HEAD for reads; {fix}")
        elif method not in MAY_ONLY_READ and connector not in around.unapproved_writes:
            report = review.error if review.surroundings else review.warning
            yield report((*at, *suffix), f"a {method} is a write, whatever it is called; {fix}")


class _CallGraph:
    """A workflow, those that it calls and those that call it. A caller's gate covers its child's writes."""

    def __init__(self, review: Review) -> None:
        self._id = review.workflow_id
        self._configured = review.surroundings is not None
        self._around = review.surroundings or _UNCONFIGURED
        self._definitions: Mapping[str, Definition] = {**self._around.definitions, self._id: review.definition}
        self._routes: dict[str, Routes] = {}
        self._unmet: dict[tuple[str, int], list[_Write]] = {}
        self._outer: dict[tuple[str, int, bool], set[Cover]] = {}

    def routes(self, workflow: str) -> Routes:
        if workflow not in self._routes:
            self._routes[workflow] = Routes(self._definitions[workflow])
        return self._routes[workflow]

    def has_policy(self, write: _Write) -> bool:
        named = write.cover.policies
        routed = {policy for own, policy in self._around.rerouted if own in named}
        return not write.policies or not (named | routed).isdisjoint(write.policies)

    def is_met(self, write: _Write) -> bool:
        return self.has_policy(write) and not write.cover.has_gap

    def is_left_to_a_caller(self, write: _Write, *, by_name: bool) -> bool:
        calls = self._calls_of(self._id, 0, by_name)
        return any(self.has_policy(write.called_under(outer)) for outer in calls if outer.policies)

    def writes(self, workflow: str, above: tuple[str, ...]) -> Iterator[_Write]:
        definition = self._definitions[workflow]
        for at, step in definition.located():
            if not isinstance(step, Remote) or isinstance(step, Claim) or not step.is_write:
                continue
            cover = self.routes(workflow).cover_of(step)
            if isinstance(step, Child):
                for write in self._unmet_in(step.with_.workflow_id, (*above, workflow)):
                    yield replace(write.called_under(cover), at=at, name=f"{step.name} > {write.name}")
            else:
                yield from self._own(definition, at, step, cover)
            if undo := step.compensate:
                connector = undo.connector_id or step.connector_id
                if connector != step.connector_id or step.kind != "http":
                    yield from self._through(connector, (*at, "compensate"), f"{step.name} (compensate)", cover)

    def _own(self, definition: Definition, at: Location, step: Remote, cover: Cover) -> Iterator[_Write]:
        for connector, is_app in self._connectors_of(step):
            if not is_app:
                yield from self._through(connector, at, step.name, cover)
            elif cover.has_gap and connector not in self._around.unapproved_writes:
                with suppress(ExpressionError):  # reported where the template is
                    if value := callers_value(definition, step):
                        yield _Write(at, step.name, connector, cover, callers_value=value)

    def _connectors_of(self, step: Remote) -> list[tuple[str | None, bool]]:
        """Each that the step writes through, and whether it is a chat platform's app."""
        if isinstance(step, ChatSend):
            return list(dict.fromkeys(map(_connector_of_address, step.with_.to)))
        if step.kind == APP_KIND and step.connector_id not in self._around.connectors:
            return [(app_connector(APP_PLATFORM), True)]
        return [(step.connector_id, False)]

    def _through(self, connector: str | None, at: Location, name: str, cover: Cover) -> Iterator[_Write]:
        known = self._around.connectors
        policies = self._around.connectors.get(connector or "", ())
        misnamed = self._configured and connector and connector not in known and not _TEMPLATE.search(connector)
        if policies or not (misnamed or connector in self._around.unapproved_writes):
            yield _Write(at, name, connector, cover, policies)

    def _unmet_in(self, child: str, above: tuple[str, ...]) -> list[_Write]:
        """The first of each sort, as workflows that call each other many times would list too many."""
        key = (child, len(above))
        if key not in self._unmet and child in self._definitions and child not in above and len(above) <= MAX_RUN_DEPTH:
            unmet = [write for write in self.writes(child, above) if not self.is_met(write)]
            self._unmet[key] = list({(write.connector, write.cover): write for write in unmet[::-1]}.values())
        return self._unmet.get(key, [])

    def _calls_of(self, child: str, depth: int, by_name: bool) -> set[Cover]:
        """The covers that a run can have when it starts this workflow."""
        key = (child, depth, by_name)
        if key not in self._outer and depth < MAX_RUN_DEPTH:
            found: set[Cover] = set()
            self._outer[key] = found
            for name, definition in self._definitions.items():
                if name == child:
                    continue
                for step in definition.by_name.values():
                    if isinstance(step, Child) and _may_name(step.with_.workflow_id, child, by_name):
                        cover = self.routes(name).cover_of(step)
                        found |= {cover, *(cover.under(outer) for outer in self._calls_of(name, depth + 1, by_name))}
        return self._outer.get(key, set())


def _connector_of_address(written: str) -> tuple[str, bool]:
    address = Address.parse(written)
    if address is None or "{" in address.platform:  # a template, which may name any connector
        return written, False
    if address.platform == "connector":
        return address.id, False
    return app_connector(address.platform), True


def _may_name(written: str, workflow: str, by_name: bool) -> bool:
    return written == workflow or (not by_name and fnmatchcase(workflow, _TEMPLATE.sub("*", written)))


# Values that a caller chooses

_NOT_THE_CALLERS: tuple[Path, ...] = (
    *((name,) for name in ("consts", "workflow", "execution", "event", "parent", "context", "kibanaUrl", "now")),
    *(("while",), ("foreach", "index"), ("foreach", "total"), ("error", "type")),
    *(("item",), ("index",)),  # their step reads the list itself
)
_SET_BY_THE_GATEWAY = ("approved", "respondedBy", "respondedAt", "channel")


def callers_value(definition: Definition, step: Remote) -> str | None:
    """A path in a chat message's text or address whose value a caller can choose, even through other steps.

    A message that has none may go through the chat app with no gate.
    """
    traced: set[str] = set()
    for path in sorted(template_reads([step.connector_id, step.request]), key=str):
        if _leads_to_caller(definition, step, path, traced):
            return ".".join(map(str, path))
    return None


def _leads_to_caller(definition: Definition, reader: BaseStep, path: Path, traced: set[str]) -> bool:
    waiting = [(reader, path)]
    while waiting:
        sources = _sources(definition, *waiting.pop())
        if sources is None:
            return True
        for source in (source for source in sources if source.name not in traced):
            traced.add(source.name)
            waiting += [(source, read) for _, value in source.templates() for read in template_reads(value)]
    return False


def _sources(definition: Definition, reader: BaseStep, path: Path) -> Iterable[BaseStep] | None:
    """The steps that give a path its value. None if it is the caller's, or cannot be traced."""
    steps = definition.by_name
    if any(path[: len(start)] == start for start in _NOT_THE_CALLERS):
        return ()
    match path:
        case ("variables", str(key), *_):
            return (step for step in steps.values() if isinstance(step, DataSet) and key in step.with_)
        case ("foreach", *_):
            return _loops_around(definition, reader)
        case ("steps", str(name), "output", field) if isinstance(steps.get(name), Gate):
            return () if field in _SET_BY_THE_GATEWAY else steps[name].family
        case ("steps", str(name), *_) if name in steps:
            return steps[name].family
    return None


def _loops_around(definition: Definition, reader: BaseStep) -> Iterator[BaseStep]:
    shared = definition.settings.on_failure.fallback if definition.settings.on_failure else ()
    # The fallback that all steps share can run inside any loop.
    anywhere = any(member is reader for step in shared for member in step.family)
    for step in definition.by_name.values():
        if isinstance(step, Foreach | Parallel) and (anywhere or any(member is reader for member in step.family)):
            yield step
