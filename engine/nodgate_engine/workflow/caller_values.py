"""Finds the caller's values in a notice. One that holds none may go through the chat app with no gate."""

from collections.abc import Iterable, Iterator

from nodgate_engine.expressions import Path, template_reads
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import BaseStep, DataSet, Foreach, Gate, Parallel, Remote

_NOT_THE_CALLERS: tuple[Path, ...] = (
    *((name,) for name in ("consts", "workflow", "execution", "event", "parent", "context", "kibanaUrl", "now")),
    *(("while",), ("foreach", "index"), ("foreach", "total"), ("error", "type")),
    *(("item",), ("index",)),  # their step reads the list itself
)
_SET_BY_THE_GATEWAY = ("approved", "respondedBy", "respondedAt", "channel")


def callers_value(definition: Definition, notice: Remote) -> str | None:
    """A path in the notice's text or address whose value a caller can choose, directly or through other steps."""
    traced: set[str] = set()
    for path in sorted(template_reads([notice.connector_id, notice.request]), key=str):
        if _leads_to_caller(definition, notice, path, traced):
            return ".".join(map(str, path))
    return None


def _leads_to_caller(definition: Definition, reader: BaseStep, path: Path, traced: set[str]) -> bool:
    waiting = [(reader, path)]
    while waiting:
        sources = _sources(definition, *waiting.pop())
        if sources is None:
            return True
        for source in (source for source in sources if source.name not in traced):
            traced.add(source.name)
            waiting += [(source, read) for _, value in source.templates() for read in template_reads(value)]
    return False


def _sources(definition: Definition, reader: BaseStep, path: Path) -> Iterable[BaseStep] | None:
    """The steps that give a path its value. None if it is the caller's, or cannot be traced."""
    steps = definition.by_name
    if any(path[: len(start)] == start for start in _NOT_THE_CALLERS):
        return ()
    match path:
        case ("variables", str(key), *_):
            return (step for step in steps.values() if isinstance(step, DataSet) and key in step.with_)
        case ("foreach", *_):
            return _loops_around(definition, reader)
        case ("steps", str(name), "output", field) if isinstance(steps.get(name), Gate):
            return () if field in _SET_BY_THE_GATEWAY else steps[name].family
        case ("steps", str(name), *_) if name in steps:
            return steps[name].family
    return None


def _loops_around(definition: Definition, reader: BaseStep) -> Iterator[BaseStep]:
    shared = definition.settings.on_failure.fallback if definition.settings.on_failure else ()
    # The fallback that all steps share can run inside any loop.
    anywhere = any(member is reader for step in shared for member in step.family)
    for step in definition.by_name.values():
        if isinstance(step, Foreach | Parallel) and (anywhere or any(member is reader for member in step.family)):
            yield step
