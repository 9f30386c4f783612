"""A workflow's steps in words. No path, header or body is shown, as a file may hold a token in one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nodgate_bot.console.html import span
from nodgate_bot.platforms.address_words import AddressWords
from nodgate_bot.words import Words
from nodgate_engine.workflow.definition import Definition, Schedule
from nodgate_engine.workflow.steps import BaseStep, Gate, OnFailure, Steps, calls, chat, flow

_HOST = re.compile(r"https?://(?:[^/?#]*@)?([\w.-]+)(?:[:/?#]|$)")


@dataclass(frozen=True)
class StepWords:
    name: str
    does: str
    """A sentence."""
    kind: str
    """`gate`, `write` or `other`."""
    notes: list[str]
    blocks: list[tuple[str, list["StepWords"]]]
    """The steps inside it, under a heading that may be empty."""


def of_steps(steps: Steps, words: AddressWords) -> list[StepWords]:
    say = words.say
    return [
        StepWords(
            step.name,
            _does(step, words),
            _kind(step),
            list(_notes(step, say)),
            [(heading, of_steps(inner, words)) for heading, inner in _blocks(step, say) if inner],
        )
        for step in steps
    ]


def connectors_of(definition: Definition) -> list[str]:
    steps = definition.by_name.values()
    remote = [step for step in steps if isinstance(step, calls.Remote)]
    channels = [step.with_.channels for step in steps if isinstance(step, Gate)]
    users = (
        *remote,
        *(followup for step in remote for followup in step.followups.values()),
        *filter(None, (each for both in channels for each in (both.webhook, both.app))),
    )
    through = {each.removeprefix("connector:") for each in destinations_of(definition) if each.startswith("connector:")}
    return sorted(through.union(each.connector_id for each in users if each.connector_id))


def destinations_of(definition: Definition) -> list[str]:
    reports = (step for step in definition.by_name.values() if isinstance(step, chat.ChatSend))
    return [address for step in reports for address in step.with_.to]


_RECURRENCES = {
    "DAILY": "workflows.schedule.daily",
    "WEEKLY": "workflows.schedule.weekly",
    "MONTHLY": "workflows.schedule.monthly",
}


def of_schedule(schedule: Schedule, say: Words) -> str:
    if schedule.rrule is None:
        return say("workflows.schedule.every", time=span(schedule.every or 0, say))
    return say(_RECURRENCES[schedule.rrule.freq], count=schedule.rrule.interval)


def _kind(step: BaseStep) -> str:
    if isinstance(step, Gate):
        return "gate"
    return "write" if isinstance(step, calls.Remote) and step.is_write else "other"


def _does(step: BaseStep, words: AddressWords) -> str:
    say = words.say
    match step:
        case Gate():
            return say("does.approval" if step.is_approval else "does.form", time=span(step.timeout, say))
        case calls.Http():
            host = _HOST.match(step.with_.url or "")
            system = step.connector_id or (host[1] if host else "")
            key = "does.write" if step.is_write else "does.read"
            return say(key if system else f"{key}.anywhere", system=system, method=step.with_.method)
        case calls.Child():
            return say("does.child", workflow=step.with_.workflow_id)
        case chat.ChatSend():
            return say("does.report", to=words.listed([words.place(each) for each in step.with_.to]))
        case calls.Remote():
            return say("does.message.through" if step.connector_id else "does.message", connector=step.connector_id)
        case flow.If() | flow.While():
            return say(f"does.{step.type}", condition=step.condition)
        case flow.Switch():
            return say("does.switch", value=step.expression)
        case flow.Foreach() | flow.Parallel() if isinstance(step.foreach, str):
            return say(f"does.{step.type}.over", items=step.foreach)
        case flow.Wait():
            return say("does.wait", time=step.with_.duration)
    return say(f"does.{step.type}" if f"does.{step.type}" in say else "does.data")


def _notes(step: BaseStep, say: Words) -> Iterator[str]:
    if step.description:
        yield step.description
    if step.guard is not None:
        yield say("does.only-if", condition=step.guard)
    if isinstance(step, calls.Remote) and step.compensate:
        yield say("does.corrected" if step.effect.irreversible else "does.undone")
    elif isinstance(step, calls.Remote) and step.effect.irreversible:
        yield say("does.irreversible")


def _blocks(step: BaseStep, say: Words) -> Iterator[tuple[str, Steps]]:
    match step:
        case flow.If():
            yield "", step.steps
            yield say("does.otherwise"), step.else_
        case flow.Switch():
            yield from ((say("does.case", value=case.match), case.steps) for case in step.cases)
            yield say("does.otherwise"), step.default
        case flow.Parallel():
            yield from ((branch.name, branch.steps) for branch in step.branches)
            yield "", step.steps
        case flow.Loop():
            yield "", step.steps
            if step.iteration_on_failure:
                yield say("does.fallback"), step.iteration_on_failure.fallback
    if isinstance(step.on_failure, OnFailure):
        yield say("does.fallback"), step.on_failure.fallback
