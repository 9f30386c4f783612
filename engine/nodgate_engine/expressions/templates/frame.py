"""The state of one template while it renders. Parsed templates hold none, so threads can share them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..doubts import Doubts
from ..limits import Budget, byte_length, check_size
from ..pending import Pending, Piece
from ..values import UNDEFINED


class Frame:
    __slots__ = (
        "assigned",
        "bound",
        "budget",
        "context",
        "counters",
        "cycles",
        "doubts",
        "has_open_choice",
        "pieces",
        "printed_bytes",
        "read_data",
        "trusts_consts",
    )

    def __init__(
        self, context: Mapping[str, object], budget: Budget, *, trusts_consts: bool = True, doubts: Doubts | None = None
    ) -> None:
        self.context = context
        self.budget = budget
        self.trusts_consts = trusts_consts
        self.doubts = doubts  # None unless this is a policy's condition
        self.bound: dict[str, object] = {}  # loop variables, which hide assigned ones
        self.assigned: dict[str, object] = {}
        self.counters: dict[str, int | Pending] = {}
        self.cycles: dict[str, int | Pending] = {}
        self.pieces: list[Piece] = []
        self.printed_bytes = 0
        self.read_data = False  # whether the current output has read anything but consts
        self.has_open_choice = False  # whether a whole block has become a slot

    def variable(self, name: str) -> object:
        for scope in (self.bound, self.assigned, self.counters):
            if name in scope:
                self.read_data = True
                return scope[name]
        if name != "consts":
            self.read_data = True
        return self.context.get(name, UNDEFINED)

    def emit(self, piece: Piece) -> None:
        self.printed_bytes += byte_length(piece.text)
        check_size(self.printed_bytes)
        self.pieces.append(piece)

    @contextmanager
    def binding(self, names: Mapping[str, object]) -> Iterator[None]:
        outer = self.bound
        self.bound = {**outer, **names}
        try:
            yield
        finally:
            self.bound = outer
