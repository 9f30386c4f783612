"""Reads expressions. Words are keywords only where one can stand, so `inputs.limit` is a plain path."""

import difflib
import inspect
import re
from typing import NoReturn

from .. import filters
from ..errors import ExpressionError, excerpt
from ..limits import check_nesting
from ..paths import as_segment
from ..values import Special, tidy
from .terms import (
    Chain,
    Comparison,
    Constant,
    FilterCall,
    ItemFunction,
    Negation,
    Pipeline,
    Range,
    Term,
    Variable,
)

_WORD = r"(?:[\w?-]|[^\x00-\x7f\s])"
NAME = re.compile(rf"{_WORD}+")
STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_NUMBER = re.compile(rf"[+-]?[0-9]+(?:\.[0-9]+)?(?!{_WORD})")
_PROPERTY = re.compile(rf"\.{_WORD}+")
_KEYWORD_ARGUMENT = re.compile(rf"{_WORD}+\s*:")
_COMPARISON = re.compile(rf"[=!<>]=|[<>]|contains(?!{_WORD})")
_JOINT = re.compile(rf"(?:and|or)(?!{_WORD})")
_NOT = re.compile(rf"not(?!{_WORD}|[.\[])")
_SPACE = re.compile(r"\s*")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.", re.DOTALL)
_ESCAPED = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_LITERALS: dict[str, object] = {
    "true": True,
    "false": False,
    "nil": Special.NIL,
    "null": Special.NIL,
    "empty": Special.EMPTY,
    "blank": Special.BLANK,
}
_ADVICE = (
    (("}}",), "`${{ }}` holds one expression; for text with several, drop the `$`"),
    (("&&", "||", "| |"), "write `and` or `or`"),
    (("?",), "there is no ternary; use {% if %} or the `default` filter"),
    (("(", ")"), "there are no parentheses; `and` and `or` group from the right"),
    (("'", '"'), "check the quotes; in a tag, quoted text cannot hold `%}`"),
    (("+", "-", "*", "/"), "use the filters `plus`, `minus`, `times` and `divided_by`"),
    (("=", "!", "<", ">"), "the operators are ==, !=, <, <=, >, >=, contains, not, and, or"),
)


def unescape(match: re.Match[str]) -> str:
    """One backslash escape, or a run of `\\uXXXX` so that surrogate pairs meet."""
    escape = match[0]
    if len(escape) > 2:
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    return _ESCAPED.get(escape[1], escape[1])


class TermParser:
    def __init__(self, source: str, depth: int = 0) -> None:
        self.source = source.strip()
        self._position = 0
        self._depth = depth

    @property
    def rest(self) -> str:
        return self.source[self._position :]

    def take(self, wanted: str | re.Pattern[str]) -> str | None:
        """Consume what is wanted, and the space after it, if it comes next."""
        if isinstance(wanted, str):
            found = wanted if self.source.startswith(wanted, self._position) else None
        else:
            match = wanted.match(self.source, self._position)
            found = match[0] if match else None
        if found is not None:
            space = _SPACE.match(self.source, self._position + len(found))
            self._position = space.end() if space else len(self.source)
        return found

    def expect(self, wanted: str | re.Pattern[str], description: str) -> str:
        return self.take(wanted) or self.fail(description)

    def fail(self, expected: str) -> NoReturn:
        found = excerpt(self.rest) if self.rest else "nothing"
        advice = next((f"; {text}" for starts, text in _ADVICE if self.rest.startswith(starts)), "")
        raise ExpressionError(f"in {excerpt(self.source)}: expected {expected} but found {found}{advice}")

    def finish(self) -> None:
        if self.rest:
            self.fail("the end")

    def _since(self, start: int) -> str:
        return self.source[start : self._position].strip()

    def pipeline(self) -> Pipeline:
        """The rest of the source, as one expression with filters."""
        start = self._position
        head = self._chain()
        calls = self.filter_calls()
        if calls and (self.take(_COMPARISON) or self.take(_JOINT)):
            raise ExpressionError(
                f"in {excerpt(self.source)}: no operator may follow a filter; "
                "write `list.size > 0`, or `assign` the filtered value first"
            )
        self.finish()
        return Pipeline(head, calls, self._since(start))

    def _chain(self) -> Term:
        start = self._position
        operands, joints = [self._negation()], []
        while joint := self.take(_JOINT):
            joints.append(joint)
            operands.append(self._negation())
        return Chain(tuple(operands), tuple(joints), self._since(start)) if joints else operands[0]

    def _negation(self, depth: int = 0) -> Term:
        check_nesting(depth, "`not`")
        start = self._position
        if self.take(_NOT):
            return Negation(self._negation(depth + 1), self._since(start))
        left = self.value()
        if operator := self.take(_COMPARISON):
            return Comparison(left, operator, self.value(), self._since(start))
        return left

    def value(self) -> Term:
        check_nesting(self._depth, "an expression")
        self._depth += 1
        term = self._value()
        self._depth -= 1
        return term

    def _value(self) -> Term:
        start = self._position
        if quoted := self.take(STRING):
            return Constant(_ESCAPE.sub(unescape, quoted[1:-1]))
        if number := self.take(_NUMBER):
            is_exact = "." not in number and len(number) <= 20
            return Constant(int(number) if is_exact else tidy(float(number)))
        if self.take("("):
            low = self.value()
            self.expect("..", "a range like (1..5), as there are no other parentheses,")
            high = self.value()
            self.expect(")", "`)`")
            return Range(low, high, self._since(start))
        if self.take("["):
            name = self.expect(STRING, "a quoted name (for a list, use `'a,b' | split: ','`)")[1:-1]
            self.expect("]", "`]` (for a list, use `'a,b' | split: ','`)")
            return Variable(name, self._keys(), self._since(start))
        name = self.expect(NAME, "a value")
        keys = self._keys()
        if name in _LITERALS and not keys:
            return Constant(_LITERALS[name])
        return Variable(name, keys, self._since(start))

    def _keys(self) -> tuple[str | int | Term, ...]:
        keys: list[str | int | Term] = []
        while True:
            if name := self.take(_PROPERTY):
                keys.append(as_segment(name[1:]))
            elif self.take("["):
                key = self.value()
                self.expect("]", "`]`")
                fixed = key.value if isinstance(key, Constant) else None
                keys.append(fixed if isinstance(fixed, str | int) and not isinstance(fixed, bool) else key)
            else:
                return tuple(keys)

    def filter_calls(self) -> tuple[FilterCall, ...]:
        calls = []
        while not self.source.startswith("||", self._position) and self.take("|"):
            calls.append(self._filter_call())
        return tuple(calls)

    def _filter_call(self) -> FilterCall:
        start = self._position
        name = self.expect(NAME, "a filter's name")
        if name not in filters.FILTERS:
            similar = difflib.get_close_matches(name[:40], filters.FILTERS, n=1)
            advice = f"did you mean `{similar[0]}`?" if similar else "use one of Liquid's standard filters"
            raise ExpressionError(f"unknown filter {excerpt(name)}; {advice}")
        arguments: list[Term] = []
        keywords: dict[str, Term] = {}
        separator = ":"
        while self.take(separator):
            separator = ","
            if keyword := self.take(_KEYWORD_ARGUMENT):
                keywords[keyword[:-1].strip()] = self.value()
            else:
                arguments.append(self.value())
        if name in filters.TAKING_EXPRESSION:
            arguments = [self._item_function(name, arguments)]
        try:
            inspect.signature(filters.FILTERS[name]).bind(None, *arguments, **keywords)
        except TypeError as error:
            raise ExpressionError(f"fix the arguments in {excerpt(self._since(start))}: {error}") from None
        return FilterCall(name, tuple(arguments), keywords, self._since(start))

    def _item_function(self, name: str, arguments: list[Term]) -> ItemFunction:
        # Taking the expression from a variable would let a caller's text be evaluated.
        match arguments:
            case [Constant(str(item_name)), Constant(str(body))]:
                return ItemFunction(item_name, TermParser(body, self._depth + 1).pipeline())
        raise ExpressionError(f"`{name}` takes two quoted texts, as in `{name}: 'row', 'row.load > 90'`")
