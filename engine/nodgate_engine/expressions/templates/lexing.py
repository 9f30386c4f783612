"""Respells a template so that python-liquid's lexer splits it where LiquidJS would."""

import re

from ..errors import ExpressionError, excerpt
from .term_parser import STRING

_RAW_OR_OUTPUT = re.compile(
    r"(?P<opening>\{%-?\s*raw)\s*-?%\}(?P<raw>.*?)(?:\{%-?\s*endraw\s*(?P<trim>-?)%\}|\Z)"
    rf"|\{{\{{(?:{STRING.pattern}|[^'\"{{}}])*\}}\}}",
    re.DOTALL,
)


def prepare(source: str) -> str:
    # The lexer finds an unclosed tag too, but can take quadratic time over it.
    code = source[max(source.rfind("endraw"), source.rfind("endcomment"), 0) :]
    for opening, closing in (("{{", "}}"), ("{%", "%}")):
        if (start := code.rfind(opening)) > max(code.rfind("}}"), code.rfind("%}")):
            raise ExpressionError(f"{excerpt(code[start:])} is never closed; add `{closing}`")
    return _RAW_OR_OUTPUT.sub(_respell, source)


def _respell(match: re.Match[str]) -> str:
    if match["opening"] is None:
        # The lexer would end the output at a `}}` inside quotes.
        return match[0][:-2].replace("}}", r"}\u007d") + "}}"
    if match["trim"] is None:
        raise ExpressionError("`raw` is never closed; add {% endraw %}")
    # The lexer trims after `endraw` when the dash is on `raw`.
    return f"{match['opening']} {match['trim']}%}}{match['raw']}{{% endraw %}}"
