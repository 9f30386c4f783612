"""The ways in which a walk leaves a step other than by finishing or failing it."""

from nodgate_engine.runs.records import Ending


class Suspend(Exception):
    """The walk must wait for something outside it."""


class End(Exception):
    """The run is over, wherever it has got to. Without an ending, it is as if the last step had been done."""

    def __init__(self, ending: Ending | None = None) -> None:
        self.ending = ending


class LeaveIteration(Exception):
    def __init__(self, *, and_the_loop: bool) -> None:
        self.and_the_loop = and_the_loop
