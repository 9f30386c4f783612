"""Parses a template, through a python-liquid environment that knows only our tags."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from liquid import Environment, RenderContext
from liquid.ast import BlockNode, Node
from liquid.builtin.tags.comment_tag import CommentTag
from liquid.builtin.tags.inline_comment_tag import InlineCommentTag
from liquid.builtin.tags.liquid_tag import LiquidNode, LiquidTag
from liquid.exceptions import BlockNestingError, LiquidError
from liquid.parser import get_parser
from liquid.stream import TokenStream
from liquid.tag import Tag
from liquid.token import TOKEN_CONTENT, TOKEN_EXPRESSION, TOKEN_ILLEGAL, TOKEN_OUTPUT, TOKEN_TAG, Token

from ..errors import ExpressionError, excerpt
from ..limits import MAX_NESTING, byte_length, cached_parser, check_nesting, check_size
from ..pending import Piece
from .control import Branch, Case, Conditional, Interrupt, Loop, When
from .lexing import prepare
from .statements import Assign, Block, Capture, Count, Cycle, Output, Statement, Text
from .term_parser import NAME, STRING, TermParser
from .terms import Constant, Pipeline, Term

_IN = re.compile(r"in\b")
_LOOP_OPTION = re.compile(r"(?:limit|offset)\s*:|reversed\b")
_WHEN_SEPARATOR = re.compile(r",|or\b")
_CYCLE_GROUP = re.compile(rf"(?:{STRING.pattern}|{NAME.pattern})\s*:")


class _StatementNode(Node):
    """Carries a statement through python-liquid's parser."""

    def __init__(self, token: Token, statement: Statement) -> None:
        super().__init__(token)
        self.statement = statement

    def render_to_output(self, context: RenderContext, buffer: TextIO) -> int:
        raise TypeError("statements print pieces to a Frame, not text to a buffer")


def _statements(nodes: Iterable[Node]) -> Iterator[Statement]:
    for node in nodes:
        if isinstance(node, _StatementNode):
            yield node.statement
        elif isinstance(node, LiquidNode):
            yield from _statements(node.block.nodes)


class _Reader:
    """Reads one tag and its blocks, leaving the stream on its last token as python-liquid expects."""

    def __init__(self, environment: Environment, stream: TokenStream) -> None:
        self._environment = environment
        self.stream = stream
        self.opening = stream.current.value

    @property
    def at(self) -> str:
        return self.stream.current.value

    def header(self) -> TermParser:
        if self.stream.peek.kind != TOKEN_EXPRESSION:
            raise ExpressionError(f"{excerpt(self.at)} needs an expression; add one")
        next(self.stream)
        return TermParser(self.at)

    def block(self, *dividers: str) -> Block:
        closing = f"end{self.opening}"
        next(self.stream)
        if self.stream.current.kind == TOKEN_EXPRESSION:
            raise ExpressionError(f"`else` takes nothing, not {excerpt(self.at)}; for a test, write `elsif`")
        parsed: BlockNode = get_parser(self._environment).parse_block(self.stream, (*dividers, closing))
        if self.stream.current is self.stream.eof:
            raise ExpressionError(f"`{self.opening}` is never closed; add {{% {closing} %}}")
        return tuple(_statements(parsed.nodes))

    def otherwise(self) -> Block:
        return self.block() if self.at == "else" else ()


def _conditional(reader: _Reader) -> Statement:
    branches: list[Branch] = []
    while not branches or reader.at == "elsif":
        branches.append(Branch(reader.at, reader.header().pipeline(), reader.block("elsif", "else")))
    return Conditional(tuple(branches), reader.otherwise())


def _values(header: TermParser, separator: str | re.Pattern[str]) -> tuple[Term, ...]:
    values = [header.value()]
    while header.take(separator):
        values.append(header.value())
    header.finish()
    return tuple(values)


def _case(reader: _Reader) -> Statement:
    subject = reader.header().pipeline()
    reader.block("when", "else")  # What stands before the first `when` is never printed.
    whens = []
    while reader.at == "when":
        header = reader.header()
        whens.append(When(header.source, _values(header, _WHEN_SEPARATOR), reader.block("when", "else")))
    return Case(subject, tuple(whens), reader.otherwise())


def _loop(reader: _Reader) -> Statement:
    header = reader.header()
    name = header.expect(NAME, "a name, as in `for item in list`,")
    header.expect(_IN, "`in`")
    source = header.rest
    collection = header.value()
    options_source = header.rest
    header.filter_calls()  # LiquidJS ignores them.
    options: dict[str, Term] = {}
    header.take(",")
    while option := header.take(_LOOP_OPTION):
        if header.take("continue"):
            raise ExpressionError("`offset: continue` is not supported; give the offset as a number")
        options[option.rstrip(":").strip()] = Constant(True) if option == "reversed" else header.value()
        header.take(",")
    header.finish()
    source = source.removesuffix(options_source).strip()
    return Loop(name, collection, source, options, options_source, reader.block("else"), reader.otherwise())


def _assign(reader: _Reader) -> Statement:
    header = reader.header()
    name = header.expect(NAME, "a name")
    header.expect("=", "`=`")
    return Assign(name, header.pipeline())


def _only_name(reader: _Reader) -> str:
    header = reader.header()
    quoted = header.take(STRING)
    name = quoted[1:-1] if quoted else header.expect(NAME, "a name")
    header.finish()
    return name


def _cycle(reader: _Reader) -> Statement:
    header = reader.header()
    header.take(_CYCLE_GROUP)
    return Cycle(header.source, "".join(header.source.split()), _values(header, ","))


def _unknown(reader: _Reader) -> Statement:
    name = excerpt(reader.at)
    if reader.stream.current.kind != TOKEN_TAG:
        raise ExpressionError(f"{name} follows a tag that takes nothing; remove it")
    if reader.at.startswith("end") or reader.at in _DIVIDERS:
        raise ExpressionError(f"{name} is out of place; check that each block opens and closes in order")
    raise ExpressionError(f"the tag {name} is not allowed; use {', '.join(_TAGS)}, liquid, raw or comment")


def _output(reader: _Reader) -> Statement:
    return Output(reader.header().pipeline())


_Build = Callable[[_Reader], Statement]
_DIVIDERS = ("else", "elsif", "when")
_TAGS: dict[str, _Build] = {
    "if": _conditional,
    "unless": _conditional,
    "case": _case,
    "for": _loop,
    "break": lambda reader: Interrupt(reader.at),
    "continue": lambda reader: Interrupt(reader.at),
    "assign": _assign,
    "capture": lambda reader: Capture(_only_name(reader), reader.block()),
    "increment": lambda reader: Count(reader.at, _only_name(reader)),
    "decrement": lambda reader: Count(reader.at, _only_name(reader)),
    "cycle": _cycle,
    "echo": _output,
}
_TOKENS: dict[str, _Build] = {
    TOKEN_CONTENT: lambda reader: Text(Piece(reader.at, "author")),
    TOKEN_OUTPUT: _output,
    TOKEN_ILLEGAL: _unknown,
}


class _StatementTag(Tag):
    def __init__(self, env: Environment, build: _Build) -> None:
        super().__init__(env)
        self._build = build

    def parse(self, stream: TokenStream) -> Node:
        token = stream.current
        # python-liquid files text and outputs among the tags, where `{% content %}` would find them.
        is_impostor = token.kind == TOKEN_TAG and token.value in _TOKENS
        # An expression gets here when it follows a tag that takes none, as in `{% endif x %}`.
        build = _unknown if is_impostor or token.kind == TOKEN_EXPRESSION else self._build
        return _StatementNode(token, build(_Reader(self.env, stream)))


class _LiquidLinesTag(LiquidTag):
    """The stock `liquid` tag, but taking an empty body and lines of nothing but spaces."""

    def parse(self, stream: TokenStream) -> Node:
        body = stream.peek
        if body.kind != TOKEN_EXPRESSION:
            return BlockNode(stream.current, [])
        lines = "\n".join(line.strip() for line in body.value.split("\n"))
        stream.tokens[stream.pos + 1] = body._replace(value=lines)
        return super().parse(stream)


class _Dialect(Environment):
    block_nesting_limit = MAX_NESTING

    def setup_tags_and_filters(self, *, extra: bool = False) -> None:
        for name, build in {**_TAGS, **_TOKENS}.items():
            self.tags[name] = _StatementTag(self, build)
        for stock_tag in (CommentTag, InlineCommentTag, _LiquidLinesTag):
            self.add_tag(stock_tag)


_DIALECT = _Dialect()


def is_plain(text: str) -> bool:
    return "{{" not in text and "{%" not in text


@cached_parser
def parse_template(source: str) -> Block | Pipeline:
    """The statements of a template, or the one expression of a whole `${{ }}`."""
    check_size(byte_length(source))
    if source.startswith("${{") and source.endswith("}}"):
        return TermParser(source[3:-2]).pipeline()
    tokens = _DIALECT.tokenizer()(prepare(source))
    try:
        block = tuple(_statements(get_parser(_DIALECT).parse(TokenStream(tokens))))
    except LiquidError as error:
        if isinstance(error, BlockNestingError):
            check_nesting(MAX_NESTING + 1, "a block")
        raise ExpressionError(f"fix the syntax of {excerpt(source)}: {error.message}") from None
    if any(statement.may_interrupt() for statement in block):
        raise ExpressionError("`break` or `continue` stands outside any loop; move it into a `for`")
    return block
