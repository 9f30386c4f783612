"""A YAML file as plain JSON values that remember their lines. Workflows and the configuration both use it."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json, to_json
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message
from nodgate_engine.values import MAX_DEPTH, check_json

MAX_FILE_BYTES = 1024 * 1024
MAX_NODES = 100_000
MAX_ERRORS = 100
IS_STORED = ContextVar("is_stored", default=False)
"""True while the definition of a run is read back, which a newer rule must not keep from opening."""
_MOST_NAMES_COMPARED = 300
_MAX_EXPANDED_TEXT = 8 * MAX_FILE_BYTES
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep; flatten it"
_TOO_MUCH = f"with aliases written out it is over the limit of {MAX_NODES:,} values or 8 MiB; shorten it"
_YAML_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("timestamp", "value", "merge")
_JSON_TAGS = {_YAML_TAG + name for name in ("map", "seq", "str", "int", "float", "bool", "null", *_TEXT_TAGS)}
# The parser's messages repeat these parts of the file, and an unquoted secret may be one.
_QUOTED_INPUT = re.compile(r" with value.*|(?<=alias) .*|(?<=tag handle) .*", re.DOTALL)
_LOOKALIKES = {"\t": "tab", "\xa0": "no-break space", "\u3000": "full-width space", "：": "full-width colon"}
_WRONG_TYPE = {
    "string_type": "write text here, in quotes if it looks like a number, true or false",
    "tuple_type": "write a list here, such as [one, two]",
    "dict_type": "write a map of `key: value` lines here",
    "model_type": "write a map of `key: value` lines here",
}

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


class _TooManyNodes(MarkedYAMLError):
    pass


class _Composer(Composer):
    """Stops at the limit, rather than build all of a file that is five times over it."""

    nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise _TooManyNodes(problem_mark=self.parser.peek_event().start_mark)
        return super().compose_node(parent, index)


class _Constructor(SafeConstructor):
    """Builds only what JSON can hold."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            if isinstance(node, ScalarNode):
                check_json(value)
                to_json(value)
        except (ValueError, LookupError):
            raise _refusal(node, "this is not a finite number, a boolean or valid text") from None
        return value


for _name in _TEXT_TAGS:  # dates, `=` and `<<` stay text, as YAML 1.2 has it
    _Constructor.add_constructor(_YAML_TAG + _name, SafeConstructor.construct_yaml_str)


def _refusal(node: Node, problem: str) -> ConstructorError:
    return ConstructorError(problem=problem, problem_mark=node.start_mark)


def read_text(path: Path) -> str:
    line = 1
    try:
        with path.open("rb") as file:  # a pipe has no size to ask for
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) <= MAX_FILE_BYTES:
            return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        problem = "the file is over the limit of 1 MiB; split it"
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        problem = "the file is not UTF-8; save it again with the UTF-8 encoding"
    except OSError as error:
        problem = f"cannot read the file: {error.strerror}; check its path and permissions"
    raise BadFile([Fault(str(path), line, problem)])


def first_faults(faults: Iterable[Fault]) -> Iterator[Fault]:
    """Stops looking after so many errors. Warnings do not count, so that they never hide one."""
    errors = 0
    for fault in faults:
        errors += not fault.warning
        if errors > MAX_ERRORS:
            yield Fault(fault.file, fault.line, f"only {MAX_ERRORS} errors are listed; mend them and check again")
            return
        yield fault


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(islice(known, _MOST_NAMES_COMPARED)), n=1)
    return message("; did you mean `{name}`?", name=close[0]) if close else ""


class Document:
    def __init__(self, source: str, file: str) -> None:
        self.source, self.file = source, file
        self._entries: dict[Node, dict[str, tuple[Node, int, str]]] = {}
        if (past := _line_past_limit(MAX_NODES, source)) is not None:
            raise self._unreadable(past, _TOO_MUCH)
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer, yaml.Constructor = _Composer, _Constructor
        yaml.max_depth = MAX_DEPTH + 1
        yaml.composer.warn_double_anchors = False  # the warning would print the line
        try:
            self._root: Node | None = yaml.compose(source)
            if not isinstance(self._root, MappingNode):
                raise self._unreadable(0, "it must hold a map of `key: value` lines")
            self._check_nodes(self._root)
            self.data: dict[str, Any] = from_json(to_json(yaml.constructor.construct_document(self._root)))
        except MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            advice = f"{_QUOTED_INPUT.sub('', str(error.problem))}; {_likely_fix(source, line)}"
            limits = {MaxDepthExceededError: _TOO_DEEP, _TooManyNodes: _TOO_MUCH}
            raise self._unreadable(line, limits.get(type(error), advice)) from None
        except ReaderError as error:
            line = source.count("\n", 0, error.position)
            raise self._unreadable(line, f"remove the control character U+{error.character:04X}") from None
        except (ValueError, OverflowError, AssertionError):  # the scanner raises these without a position
            raise self._unreadable(0, "a `\\U` escape or the `%YAML` version is out of range; correct it") from None

    def _unreadable(self, lines_before: int, problem: str) -> BadFile:
        return BadFile([Fault(self.file, lines_before + 1, f"cannot read this YAML: {problem}")])

    def _check_nodes(self, root: Node) -> None:
        """Counts as if every alias were written out, and stops as soon as that is too much."""
        nodes, characters, waiting = 1, 0, [(root, 1)]
        while waiting:
            node, depth = waiting.pop()
            if node.tag not in _JSON_TAGS:
                raise _refusal(node, "tags are not supported, so text that starts with `!` needs quotes")
            if isinstance(node, ScalarNode):
                characters += len(node.value)
            elif depth > MAX_DEPTH:
                raise self._unreadable(node.start_mark.line, _TOO_DEEP)
            else:
                children = _children(node)
                waiting.extend((child, depth + 1) for child in children)
                nodes += len(children)
            if nodes > MAX_NODES or characters > _MAX_EXPANDED_TEXT:
                raise self._unreadable(node.start_mark.line, _TOO_MUCH)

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
        # A list whose only entry is faulty is also reported as too short, which helps nobody.
        inner = {detail["loc"][:cut] for detail in details for cut in range(len(detail["loc"]))}
        faults = (self._explain(detail, at, _keys(model)) for detail in details if detail["loc"] not in inner)
        return list(first_faults(faults))

    def _explain(self, detail: ErrorDetails, at: Location, keys: frozenset[str]) -> Fault:
        line, found = self._find((*at, *detail["loc"]))
        name = str(detail["loc"][-1]) if detail["loc"] else ""
        if detail["type"] == "extra_forbidden":
            message = f"unknown key `{name}`" + (suggestion(name, keys - {name}) or "; remove it")
        elif detail["type"] == "missing":
            message = f"`{name}` is missing; add it" + (f" under `{found}`" if found else "")
        else:
            problem = _WRONG_TYPE.get(detail["type"], detail["msg"].removeprefix("Value error, "))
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
                if node not in self._entries:
                    self._entries[node] = {
                        key.value: (value, key.start_mark.line, key.value) for key, value in node.value
                    }
                node, line, name = self._entries[node].get(str(part), (node, line, name))
        return line + 1, name


def _likely_fix(source: str, line: int) -> str:
    # The parser often stumbles one line after the character that misled it.
    nearby = "".join(source.split("\n")[max(0, line - 1) : line + 1])
    suspects = (
        f"; a {name} on this line or the one above may be the cause"
        for char, name in _LOOKALIKES.items()
        if char in nearby
    )
    return "check the indentation, quotes and keys here" + next(suspects, "")


def _children(node: Node) -> list[Node]:
    if isinstance(node, SequenceNode):
        return list(node.value)
    for key, _ in node.value:
        if not isinstance(key, ScalarNode):
            raise _refusal(key, "a key cannot be a list or a map, so text that starts with `{{` needs quotes")
    return [child for pair in node.value for child in pair]


@cache
def _keys(model: type[BaseModel]) -> frozenset[str]:
    schema = model.model_json_schema()
    return frozenset(key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", {}))


def _line_past_limit(most: int, source: str) -> int | None:
    """The line, from 0, of the first value past `most`. Any other fault is left to that parser, which words it."""
    if len(source) <= most or not yaml.__with_libyaml__:
        return None
    values = depth = 0
    with suppress(yaml.YAMLError, ValueError):
        for event in yaml.parse(source, yaml.CBaseLoader):
            values += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if values > most and event.start_mark:
                return event.start_mark.line
            if depth > MAX_DEPTH:
                break
    return None
