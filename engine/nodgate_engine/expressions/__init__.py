"""Templates (LiquidJS's dialect) and conditions (KQL) over a run's context.

Only `render`, `evaluate` and `ExpressionError` are public. The other names serve the engine: they preview
an action before all of its values exist, escape values per destination, and check a workflow on loading.
"""

from .conditions import condition_reads, evaluate, foresee, judge
from .errors import ExpressionError
from .paths import Path, lookup, parse_path
from .pending import Pending, Piece
from .rendering import rehearse, render, render_with, template_reads

__all__ = [
    "ExpressionError",
    "Path",
    "Pending",
    "Piece",
    "condition_reads",
    "evaluate",
    "foresee",
    "judge",
    "lookup",
    "parse_path",
    "rehearse",
    "render",
    "render_with",
    "template_reads",
]
