"""A YAML file as plain JSON values that remember their lines. Workflows and the configuration both use it."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, PydanticSerializationError, from_json, to_json
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from nodgate_engine.errors import Invalid
from nodgate_engine.values import MAX_DEPTH, check_json

MAX_FILE_BYTES = 1024 * 1024
MAX_NODES = 100_000
_MAX_EXPANDED_TEXT = 8 * MAX_FILE_BYTES

Location = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, order=True)
class Fault:
    file: str
    line: int
    message: str
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'warning: ' if self.warning else ''}{self.message}"

    @property
    def brief(self) -> str:
        """Without the folder, for those who need not know the server's layout."""
        return f"{Path(self.file).name}:{self.line}: {self.message}"


class BadFile(Invalid):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = sorted(set(faults))
        super().__init__("\n".join(map(str, self.faults)))


class _Constructor(SafeConstructor):
    """Dates stay text, as YAML 1.2 has it."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
        problem = "the file is over the limit of 1 MiB; split it"
    except UnicodeDecodeError:
        problem = "the file is not UTF-8; save it again with the UTF-8 encoding"
    except OSError as error:
        problem = f"cannot read the file: {error.strerror}"
    raise BadFile([Fault(str(path), 1, problem)])


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean `{close[0]}`?" if close else ""


class Document:
    def __init__(self, source: str, file: str) -> None:
        self.file = file
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _Constructor
        yaml.max_depth = MAX_DEPTH + 1
        try:
            self._root: Node | None = yaml.compose(source)
            if not isinstance(self._root, MappingNode):
                raise ValueError("it must hold a map of `key: value` lines")
            _check_size(self._root)
            self.data: dict[str, Any] = from_json(to_json(yaml.constructor.construct_document(self._root)))
            check_json(self.data)
        except MaxDepthExceededError as error:
            raise self._unreadable(error, f"it is nested more than {MAX_DEPTH} levels deep") from None
        except MarkedYAMLError as error:
            # Only the problem is quoted, never the line or the values, which may hold a secret.
            problem = str(error.problem).partition(" with value")[0]
            raise self._unreadable(error, f"{problem}; check the indentation, quotes and keys here") from None
        except (YAMLError, ValueError, TypeError, PydanticSerializationError) as error:
            raise self._unreadable(error, str(error).partition("\n")[0]) from None

    def _unreadable(self, error: Exception, problem: str) -> BadFile:
        mark = getattr(error, "problem_mark", None)
        return BadFile([Fault(self.file, mark.line + 1 if mark else 1, f"cannot read this YAML: {problem}")])

    def fault(self, location: Sequence[str | int], message: str, *, warning: bool = False) -> Fault:
        return Fault(self.file, self._find(location)[0], message, warning)

    def parse(self, model: type[Model]) -> Model:
        """Raises BadFile with every fault found."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise BadFile(self.explain(error.errors(), (), model)) from None

    def explain(self, details: Sequence[ErrorDetails], at: Location, model: type[BaseModel]) -> list[Fault]:
        """Puts into words what `model` found wrong with the part of this file at `at`."""
        keys = set(_keys(model.model_json_schema()))
        # A list whose only entry is faulty is also reported as too short, which helps nobody.
        inner = {detail["loc"][:cut] for detail in details for cut in range(len(detail["loc"]))}
        return [self._explain(detail, at, keys) for detail in details if detail["loc"] not in inner]

    def _explain(self, detail: ErrorDetails, at: Location, keys: set[str]) -> Fault:
        line, found = self._find((*at, *detail["loc"]))
        name = str(detail["loc"][-1]) if detail["loc"] else ""
        if detail["type"] == "extra_forbidden":
            message = f"unknown key `{name}`" + (suggestion(name, keys - {name}) or "; remove it")
        elif detail["type"] == "missing":
            message = f"`{name}` is missing; add it" + (f" under `{found}`" if found else "")
        else:
            problem = detail["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
            problem = problem[:1].lower() + problem[1:]
            message = f"`{found}`: {problem}" if found else problem
        return Fault(self.file, line, message)

    def _find(self, location: Sequence[str | int]) -> tuple[int, str]:
        """The line and name of the deepest key on the way that exists."""
        node: Any = self._root
        line, name = node.start_mark.line, ""
        for part in location:
            if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
            elif isinstance(node, MappingNode):
                for key, value in node.value:
                    if key.value == str(part):
                        node, line, name = value, key.start_mark.line, str(part)
        return line + 1, name


def _check_size(root: Node) -> None:
    """Counts as if every alias were written out, and stops as soon as that is too much."""
    nodes, characters, waiting = 1, 0, [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, MappingNode):
            waiting.extend(child for pair in node.value for child in pair)
            nodes += 2 * len(node.value)
        elif isinstance(node, SequenceNode):
            waiting.extend(node.value)
            nodes += len(node.value)
        else:
            characters += len(node.value)
        if nodes > MAX_NODES or characters > _MAX_EXPANDED_TEXT:
            raise ValueError(f"with aliases written out it is over the limit of {MAX_NODES:,} values or 8 MiB")


def _keys(schema: dict[str, Any]) -> Iterator[str]:
    for part in (schema, *schema.get("$defs", {}).values()):
        yield from part.get("properties", {})
