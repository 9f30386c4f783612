"""Parses KQL, and refuses what Kibana would accept but read as something other than it seems to say."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from ..errors import ExpressionError, excerpt
from ..limits import MAX_CONDITION_LENGTH, cached_parser, check_nesting
from ..paths import parse_path
from .tree import HOLE_MARK, Clause, Logic, Operand, Query

_GRAMMAR = r"""
?query: conjunction | conjunction (_OR conjunction)+ -> or
?conjunction: negation | negation (_AND negation)+ -> and
?negation: _NOT negation -> not
    | "(" query ")" -> group
    | literal ":" value -> match
    | literal ORDERING literal -> range
    | literal -> bare

?values: all_values | all_values (_OR all_values)+ -> or
?all_values: value | value (_AND value)+ -> and
?value: _NOT value -> not
    | "(" values ")" -> group
    | literal

?literal: QUOTED | UNQUOTED

_OR.2: /(?<=\s)or(?=\s)/i
_AND.2: /(?<=\s)and(?=\s)/i
_NOT.2: /not(?=\s)/i
ORDERING: /[<>]=?/
QUOTED: /"(?:[^"\\]|\\[\s\S])*"/
WORD: /(?:[^\s\\():<>"{}]|\\(?:[\\():<>"*{}trn]|u[0-9a-fA-F]{4}|(?i:and|or|not)))+/
UNQUOTED: WORD (/\s+(?!(?i:and|or)(?:\s|$))/ WORD)*
%ignore /\s+/
"""

_HOLE = re.compile(f"{HOLE_MARK}([0-9]+){HOLE_MARK}")
_ESCAPED = {"t": "\t", "r": "\r", "n": "\n"}
_QUOTED_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[\\"trn]')
_UNQUOTED_PART = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\(?i:and|or|not)|\\.|\*|[^\\*]+", re.DOTALL)
_EQUALITY = re.compile(r"([^=!]*?)\s*(!==?|={1,3})\s*([^=]*)")
_BRACKETED = re.compile(r"\[[^\[\]]*\]")
_FOREIGN_IN_FIELD = re.compile(r"[=!|*]|&&|^'")
_FOREIGN_IN_VALUE = re.compile(r"^[=!]=|\s(?:&&|\|\|)\s")
_SYNTAX_ADVICE = (
    (re.compile(r"[=!]="), "KQL has no == or !=; write `field: value` or `not field: value`"),
    (re.compile(r"&&|\s\|\|\s"), "write `and` and `or`"),
    (re.compile(r"[{}]"), "`field: { inner: value }` never matches; write `field.inner: value`"),
    (re.compile(r'\["'), "a key in brackets takes single quotes, as in a['x.y']"),
    (re.compile(r"(?i)\b(?:and|or|not)\(|\)(?:and|or)\b"), "put a space on each side of a keyword"),
)


@cache
def _lark() -> Lark:
    return Lark(_GRAMMAR, start="query", parser="lalr")


def _readable(text: str) -> str:
    return _HOLE.sub("{{ … }}", text)


def _quote(text: str) -> str:
    return excerpt(_readable(text))


@cached_parser
def parse_query(text: str) -> Query:
    if len(text) > MAX_CONDITION_LENGTH:
        raise ExpressionError(f"a condition is over the limit of {MAX_CONDITION_LENGTH:,} characters; split it")
    try:
        tree = _lark().parse(text)
    except UnexpectedInput:
        advice = next(
            (advice for sign, advice in _SYNTAX_ADVICE if sign.search(text)),
            'write clauses like `field: value` joined by and, or and not, close every ( and ", '
            'and put a value that holds any of \\ ( ) : < > { } in "double quotes"',
        )
        raise ExpressionError(f"the condition {_quote(text)} is not valid KQL; {advice}") from None
    return _build(tree, None, 0)


def _build(node: Tree[Token] | Token, field: Token | None, depth: int) -> Query:
    """Inside a list of values, `field` is the field that applies to each."""
    check_nesting(depth, "the condition")
    match node:
        case Tree(data="group", children=[inner]):
            return _build(inner, field, depth + 1)
        case Tree(data="match", children=[Token() as name, values]):
            return _build(values, name, depth)
        case Tree(data="range", children=[Token() as name, Token() as operator, Token() as value]):
            return _clause(name, str(operator), value)
        case Tree(data="and" | "or" | "not" as operator_name, children=children):
            below = depth + (operator_name == "not")
            return Logic(str(operator_name), tuple(_build(child, field, below) for child in children))
        case Token() if field is not None:
            return _clause(field, ":", node)
    raise _no_field(str(node.children[0] if isinstance(node, Tree) else node))


def _no_field(text: str) -> ExpressionError:
    if _HOLE.fullmatch(text.removeprefix("$")):
        advice = "write exactly `${{ … }}`, with no space or newline around it, or `path: true`"
    elif len(text) < 400 and (equality := _EQUALITY.fullmatch(text)):
        negation = "not " if equality[2].startswith("!") else ""
        spelling = f"{negation}{equality[1]}: {equality[3]}".replace("'", '"')
        advice = f"KQL has no {equality[2]}; write {_quote(spelling)}, or wrap it all in `${{{{ }}}}`"
        if HOLE_MARK in equality[1]:
            advice = "write the whole comparison as one expression, like `${{ inputs.n == 3 }}`"
    elif "." in text:
        advice = f"write {_quote(text + ': true')}, or {_quote(text + ': *')} to test that it exists"
    else:
        advice = f"write {_quote('field: ' + text)}, or for several values {_quote(f'field: (a or {text})')}"
    return ExpressionError(f"{_quote(text)} is a value with no field, so it never matches; {advice}")


def _clause(name: Token, operator: str, value: Token) -> Clause:
    if HOLE_MARK in name:
        raise ExpressionError(
            f"a template stands on the field side of {_quote(f'{name} {operator} {value}')}, where its "
            f"result would be taken as a field's name; write the path itself, like "
            f"{_quote(f'inputs.amount {operator} {value}')}, or one `${{{{ }}}}` expression"
        )
    if name.type == "UNQUOTED" and _FOREIGN_IN_FIELD.search(_BRACKETED.sub("", name)):
        raise ExpressionError(
            f"{_quote(name)} is not a field; write a plain path, then one of : < <= > >=. "
            "For a negation write `not`, and for a list's size `list.length`"
        )
    if value.type == "UNQUOTED":
        _check_unquoted(name, operator, value)
    field = _operand(name).authored
    return Clause(field, parse_path(field), operator, _operand(value))


def _check_unquoted(name: str, operator: str, value: str) -> None:
    if len(value) > 1 and value[0] == value[-1] == "'":
        spelling = f'{name}{operator if operator == ":" else " " + operator} "{value[1:-1]}"'
        raise ExpressionError(f"single quotes would be part of the value; write {_quote(spelling)}")
    if _FOREIGN_IN_VALUE.search(value):
        raise ExpressionError(
            f"{_quote(value)} would be read as one value; write `and`, `or` and `not field: value`, "
            'or put it in "double quotes"'
        )


def _unescape(escape: str) -> str:
    if escape.startswith("\\u"):
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    return _ESCAPED.get(escape[1:], escape[1:])


def _operand(token: Token) -> Operand:
    quoted = token.type == "QUOTED"
    stretches: list[list[str | int]] = [[]]
    # Holes are cut out first, so that no escape can spell one.
    for index, text in enumerate(_HOLE.split(token[1:-1] if quoted else token)):
        if index % 2:
            stretches[-1].append(int(text))
        elif quoted:
            stretches[-1].append(_QUOTED_ESCAPE.sub(lambda match: _unescape(match[0]), text))
        else:
            for part in _UNQUOTED_PART.findall(text):
                if part == "*":
                    stretches.append([])
                else:
                    stretches[-1].append(_unescape(part) if part[0] == "\\" else part)
    return Operand(tuple(map(tuple, stretches)), quoted)
