"""A secret in another system's answer is masked. What is made from a masked value is wrong, and is never sent.

Whether a template uses one is found by rendering it again with other text in each mask's place, so no filter hides it.
"""

from collections.abc import Callable, Mapping
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions.errors import ExpressionError
from nodgate_engine.expressions.paths import Path, lookup
from nodgate_engine.expressions.pending import Pending
from nodgate_engine.expressions.rendering import render_partial, template_reads

MASK = "[redacted]"
REDACTED = "redacted"
"""In a context, or in an answer that has the mask's text. False says that all such text in it is only text."""

_OTHER = "Something-else"
_NEVER_MASKED = ("inputs", "consts", "metadata", "action")

_Render = Callable[[object, Mapping[str, Any]], Any]


def holds_mask(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not _is_verbatim(value) and any(map(holds_mask, (*value, *value.values())))
    if isinstance(value, list | tuple):
        return any(map(holds_mask, value))
    return isinstance(value, str) and MASK in value


def require_unused(template: object, context: Mapping[str, Any]) -> None:
    for path in _masked_reads(template, context):
        if _rendered_otherwise(render_partial, template, context, [path]) != render_partial(template, context):
            raise StepError(
                "ValidationError",
                f"`{'.'.join(map(str, path))[:200]}` had a secret from the configuration in it, which is masked,"
                " so nothing was sent; leave that value out, or have the connector add the secret",
            )


def keeping_masks(render: _Render, template: object, context: Mapping[str, Any]) -> Any:
    """`render`, but a value that was made from a mask and no longer looks it is masked whole."""
    value = render(template, context)
    paths = _masked_reads(template, context)
    return _marked(value, _rendered_otherwise(render, template, context, paths)) if paths else value


def _is_verbatim(value: Mapping[str, Any]) -> bool:
    """Of a whole answer alone: another system's data may have a field of that name."""
    return value.get(REDACTED) is False and value.keys() >= {"status", "statusText", "headers", "data"}


def _masked_reads(template: object, context: Mapping[str, Any]) -> list[Path]:
    if context.get(REDACTED) is False:
        return []
    paths = (path for path in template_reads(template) if path[0] not in _NEVER_MASKED)
    return sorted((path for path in paths if holds_mask(lookup(context, path))), key=str)


def _rendered_otherwise(render: _Render, template: object, context: Mapping[str, Any], paths: list[Path]) -> Any:
    for path in paths:
        context = _swapped(context, path)
    try:
        return render(template, context)
    except ExpressionError:
        return _OTHER


def _swapped(value: Any, path: Path = ()) -> Any:
    if isinstance(value, Mapping):
        if _is_verbatim(value):
            return value
        if path and path[0] in value:
            return {**value, path[0]: _swapped(value[path[0]], path[1:])}
        return {_swapped(key): _swapped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_swapped(item) for item in value]
    return value.replace(MASK, _OTHER) if isinstance(value, str) else value


def _marked(value: Any, otherwise: Any) -> Any:
    if isinstance(value, dict) and isinstance(otherwise, dict) and value.keys() == otherwise.keys():
        return {key: _marked(item, otherwise[key]) for key, item in value.items()}
    if isinstance(value, list) and isinstance(otherwise, list) and len(value) == len(otherwise):
        return list(map(_marked, value, otherwise))
    if value == otherwise or holds_mask(value) or isinstance(value, Pending):
        return value
    return dict.fromkeys(value, MASK) if isinstance(value, dict) else [MASK] if isinstance(value, list) else MASK
