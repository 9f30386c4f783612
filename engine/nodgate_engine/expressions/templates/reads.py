"""Finds the context paths that a template may read, without running it."""

from collections.abc import Iterator

from ..paths import Path
from .control import Loop
from .statements import Assignment, Block, Count, walk
from .terms import Pipeline

# A template may assign one of these on some routes only; on the others it still reads the context.
_CONTEXT_NAMES = frozenset(
    {"consts", "error", "event", "execution", "foreach", "inputs", "item", "index", "kibanaUrl"}
    | {"metadata", "now", "parent", "steps", "variables", "while", "workflow"}
)


def reads_of(template: Block | Pipeline) -> Iterator[Path]:
    if isinstance(template, Pipeline):
        return template.reads()
    assigned = {each.name for each in walk(template) if isinstance(each, Assignment | Count)}
    return _block_reads(template, assigned - _CONTEXT_NAMES)


def _block_reads(block: Block, local_names: set[str]) -> Iterator[Path]:
    for statement in block:
        for term in statement.terms():
            yield from (path for path in term.reads() if path[0] not in local_names)
        for inner in statement.blocks():
            is_loop_body = isinstance(statement, Loop) and inner is statement.body
            bound = {statement.name, "forloop"} if isinstance(statement, Loop) and is_loop_body else set()
            yield from _block_reads(inner, local_names | bound if bound else local_names)
        if isinstance(statement, Assignment) and statement.name not in local_names:
            local_names = local_names | {statement.name}
