"""What a policy says about amounts, and how an amount is stored, added and written for people."""

from decimal import Context, Decimal, Inexact
from typing import Annotated

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from nodgate_engine.expressions import ExpressionError, template_reads
from nodgate_engine.expressions.parser import parse_template
from nodgate_engine.expressions.terms import Pipeline
from nodgate_engine.values import Duration, Setting

ZERO = Decimal(0)
MOST_DIGITS = 50
"""On each side of the point."""
EXACT = Context(prec=4 * MOST_DIGITS, traps=[Inexact])
"""For all arithmetic on amounts. Python's own operators round to 28 digits."""

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def is_too_long(amount: Decimal) -> bool:
    return amount.adjusted() >= MOST_DIGITS or -int(amount.as_tuple().exponent) > MOST_DIGITS


def plain(amount: Decimal) -> str:
    """The one spelling of an amount, with no exponent and no zeros at its end. It is what is stored."""
    return f"{EXACT.normalize(amount):f}" if amount else "0"


def _require_short(amount: Decimal) -> Decimal:
    if is_too_long(amount):
        raise ValueError(f"write at most {MOST_DIGITS} digits on each side of the point")
    return amount


def _as_expression(written: str) -> str:
    """A whole `{{ }}` keeps its type here, as `${{ }}` does."""
    expression = "$" + written.strip().removeprefix("$")
    try:
        if isinstance(parse_template(expression), Pipeline):
            template_reads(expression)
            return expression
    except ExpressionError as error:
        raise ValueError(str(error)) from None
    raise ValueError('write one expression that gives a number, such as "${{ inputs.cents }}"')


Amount = Annotated[Decimal, Field(ge=0, allow_inf_nan=False), AfterValidator(_require_short)]
AmountExpression = Annotated[str, AfterValidator(_as_expression)]


class AmountFormat(Setting):
    """How people read an amount. With `currency: $` and `decimals: 2`, 500000 is $5,000.00."""

    # Editors differ on `\p`, so the published schema leaves the pattern out.
    currency: Annotated[str, WithJsonSchema({"type": "string"})] = Field("", max_length=12, pattern=r"^[\p{L}\p{Sc}]*$")
    """A sign, which goes before the number, or a word such as USD, which goes after it."""
    decimals: int = Field(0, ge=0, le=18)
    """How far the point moves to the left: 2 if amounts are cents."""


def written(amount: Decimal, form: AmountFormat | None) -> str:
    """An amount for people. It is never rounded."""
    if form is None:
        return plain(amount)
    whole, _, fraction = plain(EXACT.scaleb(amount, -form.decimals)).partition(".")
    number = f"{int(whole):,}.{fraction.ljust(form.decimals, '0')}".removesuffix(".")
    return f"{number} {form.currency}" if form.currency.isalpha() else form.currency + number


class Budget(Setting):
    """What each caller may ask for in a sliding period."""

    amount: Amount | None = None
    count: int | None = Field(None, ge=0, strict=True)
    per: Duration = Field(gt=0)

    @model_validator(mode="after")
    def _limits_something(self) -> "Budget":
        if self.amount is None and self.count is None:
            raise ValueError("this limits nothing; give it an `amount`, a `count` or both")
        return self

    @property
    def period(self) -> str:
        """`per` as a file would have it, such as `1d`."""
        whole = (f"{self.per / size:.0f}{unit}" for unit, size in _UNITS.items() if self.per % size == 0)
        return next(whole, f"{self.per * 1000:.0f}ms")
