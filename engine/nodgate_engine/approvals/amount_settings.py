"""The parts of a policy that are about amounts."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from nodgate_engine.values import Duration, Setting

Amount = Annotated[Decimal, Field(ge=0, allow_inf_nan=False)]


class Budget(Setting):
    """What each caller may ask for in a sliding period."""

    amount: Amount | None = None
    count: int | None = Field(None, ge=0)
    per: Duration = Field(gt=0)
