"""The KQL texts that a templated condition can turn into, found without running it."""

from ..errors import ExpressionError
from ..templates.control import Case, Conditional, Loop
from ..templates.statements import Assignment, Block, Statement, Text
from .tree import hole

MAX_OUTLINES = 256


def outlines(block: Block) -> list[str]:
    """One text for each route through the tags, taking a loop's body at most once."""
    texts = [""]
    for statement in block:
        endings = _alternatives(statement)
        if len(texts) * len(endings) > MAX_OUTLINES:
            raise ExpressionError(
                f"the tags in a condition give more than the limit of {MAX_OUTLINES} variants; "
                "write the choices with `and` and `or`"
            )
        texts = [text + ending for text in texts for ending in endings]
    return texts


def _alternatives(statement: Statement) -> list[str]:
    if isinstance(statement, Text):
        return [statement.piece.text]
    if isinstance(statement, Conditional | Case | Loop):
        return list(dict.fromkeys(text for block in statement.blocks() for text in outlines(block)))
    return [""] if isinstance(statement, Assignment) or statement.may_interrupt() else [hole(0)]
