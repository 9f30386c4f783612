"""Callers choose their values' types, so a policy's condition does not order a number against anything else."""

from .pending import NotYetKnown, known
from .values import UNDEFINED, kind_of


class Doubts(list[str]):
    """Why comparisons were left without an answer, in the order met."""

    def check(self, *sides: tuple[str, object]) -> None:
        """Takes the name and value of each side of an ordering. Raises NotYetKnown if just one is a number."""
        kinds = [(name, kind_of(known(value))) for name, value in sides]
        others = [(name, kind) for name, kind in kinds if kind != "a number"]
        if len(others) == 1 and all(value is not UNDEFINED for _, value in sides):
            name, kind = others[0]
            self.append(f"{name} is {kind} but is compared with a number; make it a JSON number, such as 20000")
            raise NotYetKnown
