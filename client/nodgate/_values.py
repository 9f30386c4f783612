"""An argument as JSON: what a card shows of it, what an approval binds, and the way back."""

import copy
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any


def as_json(name: str, value: Any, *, excluded: bool = False) -> Any:
    """What the code will read. A model's serialisers are passed over, as they could show something else."""
    _require_reusable(name, value)
    try:
        return _plain(_opened(value.get_secret_value() if is_secret(value) else value, excluded, secrets=False))
    except (ValueError, RecursionError):
        problem = f"the argument `{name}` cannot be shown to an approver as JSON; convert it, or list it in `omit`"
        raise TypeError(problem) from None


def result_as_json(value: Any) -> Any:
    """As the value writes itself. None if it cannot."""
    try:
        _require_reusable("result", value)
        return _plain(value.get_secret_value() if is_secret(value) else value)
    except (TypeError, ValueError):
        return None


def revealed(value: Any) -> str:
    """With its secrets and excluded fields, to be compared and never shown."""
    from pydantic_core import to_jsonable_python

    opened = _opened(value, excluded=True, secrets=True)
    plain = to_jsonable_python(opened, bytes_mode="hex", fallback=lambda unknown: type(unknown).__name__)
    return json.dumps(plain, sort_keys=True)


def restored(value: Any, shown: Any, excluded: bool) -> Any:
    """The value as it was first shown, in its own types, with no validator run. What cannot be restored stays."""
    from pydantic import PydanticUserError, TypeAdapter

    if is_secret(value) or json.dumps(as_json("", value, excluded=excluded)) == json.dumps(shown):
        return value
    if isinstance(shown, dict) and (keys := _shown_fields(value, excluded)) is not None:
        own = {name: shown[key] for name, key in keys.items() if key in shown}
        return with_fields(value, {name: restored(getattr(value, name), own[name], excluded) for name in own})
    if isinstance(value, dict) and isinstance(shown, dict) and value.keys() == shown.keys():
        return {key: restored(item, shown[key], excluded) for key, item in value.items()}
    if type(value) in (list, tuple) and isinstance(shown, list) and len(value) == len(shown):
        return type(value)(restored(item, first, excluded) for item, first in zip(value, shown, strict=True))
    if isinstance(value, list | tuple | set | frozenset | dict) and not is_plain(value):
        return value  # its items would come back without their types
    with suppress(ValueError, PydanticUserError):
        return TypeAdapter(type(value)).validate_python(shown)
    return value


def is_plain(value: Any) -> bool:
    """Whether JSON holds it as it is."""
    return bool(value == as_json("", value))


def is_secret(value: Any) -> bool:
    return hasattr(value, "get_secret_value")


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields of a model or a dataclass, by their names in Python."""
    if isinstance(value, type):
        return None
    if is_dataclass(value):
        return {each.name: getattr(value, each.name, None) for each in fields(value)}
    if hasattr(value, "__pydantic_fields_set__"):
        return dict(value)
    return dict(value) if hasattr(value, "__fields_set__") else None  # of pydantic 1


def with_fields(value: Any, changes: Mapping[str, Any]) -> Any:
    """A copy, made with no validator run."""
    if isinstance(value, Mapping):
        return {**value, **changes}
    own = fields_of(value) or {}
    changed = {name: item for name, item in changes.items() if name not in own or own[name] is not item}
    if not changed:
        return value
    if not is_dataclass(value):
        return (getattr(value, "model_copy", None) or value.copy)(update=changed)
    value = copy.copy(value)
    for name, item in changed.items():
        object.__setattr__(value, name, item)  # it may be frozen
    return value


def parts(value: Any) -> Iterator[Any]:
    """The value, and all that showing it would visit."""
    waiting, seen = [value], set()
    while waiting:
        if isinstance(part := waiting.pop(), str | int | float) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, list | tuple | set | frozenset):
            waiting += part
        else:
            waiting += (part if isinstance(part, Mapping) else fields_of(part) or {}).values()


def _require_reusable(name: str, value: Any) -> None:
    if any(isinstance(part, Iterator) for part in parts(value)):
        raise TypeError(f"showing the argument `{name}` would use it up; pass a list")


def _plain(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    plain = to_jsonable_python(value)
    json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()
    return plain


def _opened(value: Any, excluded: bool, secrets: bool, inside: tuple[int, ...] = ()) -> Any:
    """With each model turned into a dict."""
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in inside:
        return "itself" if secrets else value

    def opened(item: Any) -> Any:
        return _opened(item, excluded, secrets, (*inside, id(value)))

    if secrets and is_secret(value):
        return opened(value.get_secret_value())
    if isinstance(value, dict):
        return {key: opened(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(opened, value)]
    if isinstance(value, set | frozenset):  # whose order differs from one process to the next
        return sorted(map(opened, value), key=revealed)
    if (keys := _shown_fields(value, excluded)) is None:
        return value
    computed = {name: each.alias or name for name, each in getattr(value, "__pydantic_computed_fields__", {}).items()}
    whole = {key: opened(getattr(value, name)) for name, key in (keys if secrets else keys | computed).items()}
    whole = whole["root"] if getattr(value, "__pydantic_root_model__", False) else whole
    try:
        return whole if secrets else _plain(whole)
    except ValueError:  # it holds a type that only its own serialiser can write
        return value


def _shown_fields(value: Any, excluded: bool) -> dict[str, str] | None:
    """Each field's name in JSON."""
    if (own := fields_of(value)) is None:
        return None
    declared = getattr(type(value), "__pydantic_fields__", {})

    def is_excluded(name: str) -> bool:
        condition = getattr(declared.get(name), "exclude_if", None)
        return bool(getattr(declared.get(name), "exclude", False) or (condition and condition(own[name])))

    shown = (name for name in own if excluded or not is_excluded(name))
    return {name: getattr(declared.get(name), "serialization_alias", None) or name for name in shown}
