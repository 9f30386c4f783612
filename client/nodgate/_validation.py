"""For code that validates its arguments. They are validated once, and it runs with just what the card shows."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from nodgate._values import as_json, is_plain

Validate = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Validates the call's input afresh, with these arguments in place of its own. Raises ValueError."""


class UnfitEdit(ValueError):
    """The code was not run, as it does not take what an approver put in."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"an approver's edit does not suit it: {problem}")


def typed_edits(edits: Mapping[str, Any], asked: Mapping[str, Any], validate: Validate) -> dict[str, Any]:
    """Validators may refuse an edit or give it a type. They may not change it, as nobody has seen that value."""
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


def _converts(name: str, shown: Any, validate: Validate) -> bool:
    """As from euros to cents. The card then holds the converted value, and so does an edit of it."""
    try:
        return bool(validate({name: shown})[name] != shown)
    except ValueError:
        return True


def problems_in(error: ValueError) -> str:
    """Without the input that pydantic quotes, which may hold what was injected or is secret."""
    if not callable(errors := getattr(error, "errors", None)):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in errors())


def input_names(fields: Mapping[str, Any]) -> dict[str, str]:
    """The name under which each field that has an alias is given."""
    aliases = {name: getattr(each, "validation_alias", None) or each.alias for name, each in fields.items()}
    first = {name: getattr(alias, "choices", [alias])[0] for name, alias in aliases.items()}
    return {name: alias for name, alias in first.items() if isinstance(alias, str)}


def with_changes(given: Mapping[str, Any], changes: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A copy of the input, as validators may alter theirs."""
    placed = {name if name in given else names.get(name, name): value for name, value in changes.items()}
    return copy.deepcopy({**given, **placed})


def defaults_of(function: Callable[..., Any] | None, declared: Collection[str]) -> dict[str, Any]:
    """What Python fills in for a function whose arguments a JSON Schema declares."""
    parameters = inspect.signature(function).parameters.values() if function else ()
    return {each.name: each.default for each in parameters if each.name in declared and each.default is not each.empty}


class ValidatedFunction:
    """A function under pydantic's `validate_call`, taken apart so that the gate can stand between the two."""

    def __init__(self, layer: Any) -> None:
        self.layer, self._signature = layer, inspect.signature(layer)
        self._whole = inspect.getclosurevars(layer).nonlocals["wrapper"].__self__

    @classmethod
    def within(cls, function: Callable[..., Any]) -> "ValidatedFunction | None":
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
        result, check = self.layer.raw_function(*own, *args, **kwargs), self._whole.__return_pydantic_validator__
        return check(result) if check else result

    @functools.cached_property
    def _validator(self) -> Any:
        validator = copy.copy(self._whole)
        validator.function = functools.wraps(self.layer.raw_function)(lambda *args, **kwargs: (args, kwargs))
        validator.validate_return = False
        validator._create_validators()
        return validator
