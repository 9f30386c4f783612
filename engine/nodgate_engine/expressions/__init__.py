"""Templates (LiquidJS's dialect) and conditions (KQL) over a run's context.

Only `render`, `evaluate` and `ExpressionError` are public. The other names serve the engine: they preview
an action before all of its values exist, escape values per destination, and check a workflow on loading.
"""

from nodgate_engine.errors import ExpressionError
from nodgate_engine.expressions.conditions import condition_reads, evaluate, evaluate_partial, evaluate_strict
from nodgate_engine.expressions.paths import Path, lookup, parse_path
from nodgate_engine.expressions.rendering import render, render_partial, render_with, template_reads
from nodgate_engine.expressions.values import Pending, Piece

__all__ = [
    "ExpressionError",
    "Path",
    "Pending",
    "Piece",
    "condition_reads",
    "evaluate",
    "evaluate_partial",
    "evaluate_strict",
    "lookup",
    "parse_path",
    "render",
    "render_partial",
    "render_with",
    "template_reads",
]
