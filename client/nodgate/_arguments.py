"""A call's arguments: what a card shows of them, and how approved values get back into the call."""

import copy
import functools
import inspect
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

Validate = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Validates the call's input afresh, with these arguments in place of its own. Raises ValueError."""


class UnfitEdit(ValueError):
    """The code was not run, as it does not take what an approver put in."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"an approver's edit does not suit it: {problem}")


def as_json(name: str, value: Any, *, excluded: bool = False) -> Any:
    """An argument as the card shows it: the values that the code will read.

    A model's serialisers are passed over, as they could show something else. With `excluded`, fields that the model
    leaves out of its JSON are shown too.
    """
    _require_reusable(name, value)
    try:
        return _jsonable(_as_dicts(value.get_secret_value() if is_secret(value) else value, excluded, secrets=False))
    except (ValueError, RecursionError):
        problem = f"the argument `{name}` cannot be shown to an approver as JSON; convert it, or list it in `omit`"
        raise TypeError(problem) from None


def result_as_json(value: Any) -> Any:
    """A result as JSON, through its own serialisers. None if it cannot be written."""
    try:
        _require_reusable("result", value)
        return _jsonable(value.get_secret_value() if is_secret(value) else value)
    except (TypeError, ValueError):
        return None


def comparable(value: Any) -> str:
    """The value as text, with its secrets and excluded fields. It is for comparing, and must never be shown."""
    from pydantic_core import to_jsonable_python

    converted = _as_dicts(value, excluded=True, secrets=True)
    plain = to_jsonable_python(converted, bytes_mode="hex", fallback=lambda unknown: type(unknown).__name__)
    return json.dumps(plain, sort_keys=True)


def restored(value: Any, shown: Any, excluded: bool) -> Any:
    """Turn what a card shows back into the types of `value`, with no validator run. What cannot be restored stays."""
    from pydantic import PydanticUserError, TypeAdapter

    if is_secret(value) or json.dumps(as_json("", value, excluded=excluded)) == json.dumps(shown):
        return value
    keys = _shown_fields(value, excluded)
    if isinstance(shown, dict) and keys is not None:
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
    """Whether the value is the same as its JSON form."""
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
    """A copy of a mapping, model or dataclass with these fields changed, made with no validator run."""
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
    """The value and everything inside it, except strings and numbers."""
    waiting = [value]
    seen = set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, str | int | float) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, list | tuple | set | frozenset):
            waiting += part
        elif isinstance(part, Mapping):
            waiting += part.values()
        else:
            waiting += (fields_of(part) or {}).values()


def typed_edits(edits: Mapping[str, Any], asked: Mapping[str, Any], validate: Validate) -> dict[str, Any]:
    """Validate an approver's edits.

    Validators may refuse an edit or give it a type. They may not change it, as nobody has seen that value.
    """
    try:
        valid = validate(edits) if edits else {}
    except ValueError as error:
        raise UnfitEdit(problems_in(error)) from None
    typed = {}
    for name, edit in edits.items():
        if as_json(name, valid[name], excluded=True) == edit:
            typed[name] = valid[name]
        elif is_plain(valid[name]) and _converts(name, asked[name], validate):
            typed[name] = edit
        else:
            raise UnfitEdit(f"its validation would change `{name}` from what was approved")
    return typed


def problems_in(error: ValueError) -> str:
    """A validation error's text, without the input that pydantic quotes, which may be injected or secret."""
    errors = getattr(error, "errors", None)
    if not callable(errors):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in errors())


def input_names(fields: Mapping[str, Any]) -> dict[str, str]:
    """The name under which each field that has an alias is given."""
    aliases = {name: getattr(each, "validation_alias", None) or each.alias for name, each in fields.items()}
    first = {name: getattr(alias, "choices", [alias])[0] for name, alias in aliases.items()}
    return {name: alias for name, alias in first.items() if isinstance(alias, str)}


def with_changes(given: Mapping[str, Any], changes: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """The input with these changes, under the names that it uses. It is a copy, as validators may alter theirs."""
    placed = {name if name in given else names.get(name, name): value for name, value in changes.items()}
    return copy.deepcopy({**given, **placed})


def defaults_of(function: Callable[..., Any] | None, declared: Collection[str]) -> dict[str, Any]:
    """What Python fills in for a function whose arguments a JSON Schema declares."""
    parameters = inspect.signature(function).parameters.values() if function else ()
    return {each.name: each.default for each in parameters if each.name in declared and each.default is not each.empty}


class ValidatedFunction:
    """A function under pydantic's `validate_call`, taken apart so that the gate can stand between the two."""

    def __init__(self, layer: Any) -> None:
        self.layer = layer
        self._signature = inspect.signature(layer)
        self._whole = inspect.getclosurevars(layer).nonlocals["wrapper"].__self__

    @classmethod
    def within(cls, function: Callable[..., Any]) -> "ValidatedFunction | None":
        """Find `validate_call` among a function's decorators."""

        def validates(layer: Any) -> bool:
            return getattr(layer, "raw_function", None) is getattr(layer, "__wrapped__", False)

        layer = inspect.unwrap(function, stop=validates)
        return cls(layer) if validates(layer) else None

    def validate(self, args: Any, kwargs: Any) -> inspect.BoundArguments:
        own = [self.layer.__self__] if inspect.ismethod(self.layer) else []
        args, kwargs = self._validator(*own, *args, **kwargs)
        return self._signature.bind(*args[len(own) :], **kwargs)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if not self._whole.__pydantic_complete__:
            self._whole._create_validators()
        own = [self.layer.__self__] if inspect.ismethod(self.layer) else []
        result = self.layer.raw_function(*own, *args, **kwargs)
        check = self._whole.__return_pydantic_validator__
        return check(result) if check else result

    @functools.cached_property
    def _validator(self) -> Any:
        validator = copy.copy(self._whole)
        validator.function = functools.wraps(self.layer.raw_function)(lambda *args, **kwargs: (args, kwargs))
        validator.validate_return = False
        validator._create_validators()
        return validator


def _converts(name: str, shown: Any, validate: Validate) -> bool:
    """Whether validation converts this argument, as from euros to cents.

    The card then holds the converted value, and so does an edit of it.
    """
    try:
        return bool(validate({name: shown})[name] != shown)
    except ValueError:
        return True


def _require_reusable(name: str, value: Any) -> None:
    if any(isinstance(part, Iterator) for part in parts(value)):
        raise TypeError(f"showing the argument `{name}` would use it up; pass a list")


def _jsonable(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    plain = to_jsonable_python(value)
    json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()
    return plain


def _as_dicts(value: Any, excluded: bool, secrets: bool, inside: tuple[int, ...] = ()) -> Any:
    """The value with each model turned into a dict. `inside` holds the ids of its containers, to stop at a cycle."""
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in inside:
        return "itself" if secrets else value

    def converted(item: Any) -> Any:
        return _as_dicts(item, excluded, secrets, (*inside, id(value)))

    if secrets and is_secret(value):
        return converted(value.get_secret_value())
    if isinstance(value, dict):
        return {key: converted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(converted, value)]
    if isinstance(value, set | frozenset):  # whose order differs from one process to the next
        return sorted(map(converted, value), key=comparable)
    keys = _shown_fields(value, excluded)
    if keys is None:
        return value
    computed = {name: each.alias or name for name, each in getattr(value, "__pydantic_computed_fields__", {}).items()}
    if not secrets:
        keys = keys | computed
    whole = {key: converted(getattr(value, name)) for name, key in keys.items()}
    if getattr(value, "__pydantic_root_model__", False):
        whole = whole["root"]
    try:
        return whole if secrets else _jsonable(whole)
    except ValueError:  # it holds a type that only its own serialiser can write
        return value


def _shown_fields(value: Any, excluded: bool) -> dict[str, str] | None:
    """Each shown field's name in JSON, by its name in Python. None if the value has no fields."""
    own = fields_of(value)
    if own is None:
        return None
    declared = getattr(type(value), "__pydantic_fields__", {})

    def is_excluded(name: str) -> bool:
        condition = getattr(declared.get(name), "exclude_if", None)
        return bool(getattr(declared.get(name), "exclude", False) or (condition and condition(own[name])))

    shown = (name for name in own if excluded or not is_excluded(name))
    return {name: getattr(declared.get(name), "serialization_alias", None) or name for name in shown}
