"""Writes that their connector would refuse: those with no gate, and those whose gate has the wrong policy."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from nodgate_engine.calls import MAY_ONLY_READ, ONLY_READ, SLACK_APP
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.workflow import notices
from nodgate_engine.workflow.checks.review import Review, Surroundings
from nodgate_engine.workflow.checks.routes import Cover, Routes
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.document import Fault, Location
from nodgate_engine.workflow.steps import MAX_RUN_DEPTH, Child, Claim, Remote

_TEMPLATE = re.compile(r"\$?\{[{%].*[%}]\}", re.DOTALL)
_UNCONFIGURED = Surroundings(policies=(), connectors={}, platforms=(), holds_secret=lambda _: False, workflows=())


@dataclass(frozen=True)
class _Write:
    """One that needs a gate, with the gates that it has so far."""

    at: Location
    name: str
    connector: str | None
    cover: Cover
    policies: tuple[str, ...] = ()
    """Its connector takes an approval under one of these."""
    callers_value: str | None = None

    def called_under(self, outer: Cover) -> "_Write":
        return replace(self, cover=self.cover.under(outer))


def faults(review: Review) -> Iterator[Fault]:
    family = _Family(review)
    for write in family.writes(review.workflow_id, ()):
        if not family.is_met(write) and not family.is_left_to_a_caller(write, by_name=True):
            fault = _fault(review, family, write)
            # A templated `workflow-id` may name this one, or may never.
            yield replace(fault, warning=fault.warning or family.is_left_to_a_caller(write, by_name=False))
    for at, step in review.located:
        if isinstance(step, Remote):
            yield from _false_reads(review, at, step)
            correctable = step.on_failure and step.on_failure.correctable
            if correctable and step.is_write and not family.routes(review.workflow_id).cover_of(step).policies:
                yield review.error(at, "a corrected step is approved again, so it needs a gate before it; add one")


def _fault(review: Review, family: "_Family", write: _Write) -> Fault:
    cover, name = write.cover, write.name
    if not family.has_policy(write):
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
    return (review.warning if undecided else review.error)(write.at, message)


def _allowance(write: _Write) -> str:
    if write.policies:
        return ""
    if write.connector == SLACK_APP:
        return ", or have the admin set `slack.unapproved_writes: true`"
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
    if (undo := step.compensate) and undo.reconcile:
        connector = undo.reconcile.connector_id or undo.connector_id or step.connector_id
        reads["compensate", "reconcile", "with"] = connector, undo.reconcile.with_.method
    for suffix, (connector, method) in reads.items():
        fix = "remove `read-only`, and put a gate before it" if suffix[0] == "effect" else "look it up with a GET"
        if method not in ONLY_READ and around.connectors.get(connector or ""):
            yield review.error((*at, *suffix), f"connector `{connector}` takes only GET and HEAD for reads; {fix}")
        elif method not in MAY_ONLY_READ and connector not in around.unapproved_writes:
            report = review.error if review.surroundings else review.warning
            yield report((*at, *suffix), f"a {method} is a write, whatever it is called; {fix}")


class _Family:
    """A workflow, those that it calls and those that call it. A caller's gate covers its child's writes."""

    def __init__(self, review: Review) -> None:
        self._id, self._configured = review.workflow_id, review.surroundings is not None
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
        if step.kind != "slack_api" or step.connector_id in self._around.connectors:
            yield from self._through(step.connector_id, at, step.name, cover)
        elif cover.has_gap and SLACK_APP not in self._around.unapproved_writes:
            with suppress(ExpressionError):  # reported where the template is
                if value := notices.callers_value(definition, step):
                    yield _Write(at, step.name, SLACK_APP, cover, callers_value=value)

    def _through(self, connector: str | None, at: Location, name: str, cover: Cover) -> Iterator[_Write]:
        known, policies = self._around.connectors, self._around.connectors.get(connector or "", ())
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
        """How a run can stand when it starts this workflow."""
        key = (child, depth, by_name)
        if key not in self._outer and depth < MAX_RUN_DEPTH:
            found = self._outer[key] = set()
            for name, definition in self._definitions.items():
                for step in definition.by_name.values() if name != child else ():
                    if isinstance(step, Child) and _names(step.with_.workflow_id, child, by_name):
                        cover = self.routes(name).cover_of(step)
                        found |= {cover, *(cover.under(outer) for outer in self._calls_of(name, depth + 1, by_name))}
        return self._outer.get(key, set())


def _names(written: str, workflow: str, by_name: bool) -> bool:
    return written == workflow or (not by_name and fnmatchcase(workflow, _TEMPLATE.sub("*", written)))
