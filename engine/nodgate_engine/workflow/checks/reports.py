"""Faults in `chat.send` that its text already shows. What comes from a value is checked before anyone is asked."""

from collections.abc import Iterator

from nodgate_engine.workflow.checks.review import Review
from nodgate_engine.workflow.document import Fault, Location
from nodgate_engine.workflow.steps import ChatSend


def report_faults(review: Review) -> Iterator[Fault]:
    for at, step in review.located:
        if isinstance(step, ChatSend):
            yield from _files(review, (*at, "with", "files"), step)
            yield from _destinations(review, (*at, "with", "to"), step)


def _files(review: Review, at: Location, step: ChatSend) -> Iterator[Fault]:
    if not all(entry.startswith("${{") and entry.endswith("}}") for entry in step.with_.files):
        yield review.error(at, "each of `files` is an input of the type `file`; write it as `${{ inputs.NAME }}`")


def _destinations(review: Review, at: Location, step: ChatSend) -> Iterator[Fault]:
    around = review.surroundings
    if around is None:
        return
    mentions = [name for name in step.with_.mention if "{" not in name]
    for address in step.with_.to:
        kind, _, name = address.partition(":")
        if kind == "connector" and (kind, name) in around.foreign:
            yield review.error(at, around.missing(kind, name, (), ""))
        elif "{" not in address and (problem := around.report_problem(address, bool(step.with_.files), mentions)):
            yield review.error(at, problem)
