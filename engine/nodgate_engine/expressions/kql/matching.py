"""Answers a parsed condition. The type of a field decides how a clause's value is read."""

import operator
import re
from collections.abc import Mapping, Sequence

from ..doubts import Doubts, Side
from ..errors import ExpressionError, excerpt
from ..limits import Budget
from ..moments import current_moment
from ..operators import ORDERINGS
from ..paths import field_of
from ..pending import NotYetKnown, Pending, all_of, any_of, known, negate
from ..values import DECIMAL_NUMBER, UNDEFINED, to_text
from ..wildcards import fits
from . import date_math
from .tree import HOLE_MARK, Clause, Query

_OPERATORS = {":": operator.eq, **ORDERINGS}
_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")


class Matcher:
    def __init__(
        self, context: Mapping[str, object], holes: Sequence[str | Pending], budget: Budget, doubts: Doubts | None
    ) -> None:
        self._context = context
        self._holes = holes
        self._budget = budget
        self._doubts = doubts

    def answer(self, query: Query) -> bool | None:
        """None when the answer depends on a Pending."""
        if isinstance(query, Clause):
            try:
                return self._clause(query)
            except NotYetKnown:
                return None
        # No short cut: a clause that cannot mean what it says is refused whatever its neighbours answer.
        earlier = len(self._doubts or ())
        answers = [self.answer(child) for child in query.children]
        if query.operator == "not":
            return negate(answers[0])
        answer = all_of(answers) if query.operator == "and" else any_of(answers)
        if self._doubts and answer is not None:  # they made no difference, so no refusal may name them
            del self._doubts[earlier:]
        return answer

    def _clause(self, clause: Clause) -> bool | None:
        found: object = self._context
        for key in clause.path:
            found = field_of(found, key)
        if self._doubts is not None:
            self._check(self._doubts, clause, Side(excerpt(clause.field), found, clause.path))
        if known(found) is UNDEFINED or found is None:
            return False
        stretches = [self._fill(stretch) for stretch in clause.operand.stretches]
        if stretches == [""] and not clause.operand.quoted:
            raise ExpressionError(
                f"the template that {excerpt(clause.field)} is compared with printed nothing; "
                'check its path, or put it in "double quotes" if it may be empty'
            )
        items = found if isinstance(found, list | tuple) else [found]
        settled = [item for item in items if not isinstance(item, Pending)]
        self._budget.spend(len(items) * len(stretches))
        self._budget.scan([item for item in settled if isinstance(item, str)])
        if len(stretches) > 1 and clause.operator == ":":
            matched = any(_fits_pattern(item, stretches) for item in settled)
        else:
            matched = self._compare(clause, settled, "*".join(stretches))
        return None if not matched and len(settled) < len(items) else matched

    def _check(self, doubts: Doubts, clause: Clause, field: Side) -> None:
        operand = clause.operand
        if clause.operator == ":" and operand.authored == "*" and not operand.quoted:
            return  # it asks whether the value is there
        if field.value is UNDEFINED and not doubts.check_present(field):
            return
        text = "*".join(map(self._fill, operand.stretches)).strip()
        if clause.operator in ORDERINGS:
            bound = doubts.printed.get(text) if HOLE_MARK in operand.authored else None
            if bound is None:
                bound = float(text) if DECIMAL_NUMBER.fullmatch(text) else text
            doubts.check_order(field, Side(f"the bound of {field.name}", bound))
        elif doubts.check_present(field):
            for item in field.value if isinstance(field.value, list | tuple) else [field.value]:
                if text in ("true", "false") and not operand.quoted and item not in ("true", "false"):
                    doubts.check_equality(field._replace(value=item), Side("", True))
                elif isinstance(item, list | tuple | Mapping):
                    doubts.mismatch(field._replace(value=item), "text or a number")

    def _fill(self, stretch: tuple[str | int, ...]) -> str:
        return "".join([part if isinstance(part, str) else to_text(self._holes[part]) for part in stretch])

    def _compare(self, clause: Clause, items: list[object], value: str) -> bool:
        holds = _OPERATORS[clause.operator]
        if texts := [item for item in items if isinstance(item, str)]:
            wanted = self._as_text(clause, value)
            for text in texts:
                _check_text_order(clause, text, wanted)
            if any(holds(text, wanted) for text in texts):
                return True
        numbers = [item for item in items if isinstance(item, int | float) and not isinstance(item, bool)]
        if numbers and (leading := DECIMAL_NUMBER.match(value.lstrip())):
            # Long ids stay exact: as floats, two neighbours would be equal.
            bound = int(leading[0]) if _INTEGER.fullmatch(leading[0]) else float(leading[0])
            if any(holds(number, bound) for number in numbers):
                return True
        flags = [item for item in items if isinstance(item, bool)]
        if flags and value not in ("true", "false"):
            raise ExpressionError(
                f"{excerpt(clause.field)} is a boolean, and Kibana reads any other word as false; "
                f"write {excerpt(clause.field + ': true')} or {excerpt(clause.field + ': false')}"
            )
        return any(holds(flag, value == "true") for flag in flags)

    def _as_text(self, clause: Clause, value: str) -> str:
        authored = clause.operand.authored
        # Templated text that happens to say `now` equals only itself.
        if clause.operator == ":" and not (authored.startswith("now") or "||" in authored):
            return value
        return date_math.resolve(value, lambda: current_moment(self._context)) or value


def _check_text_order(clause: Clause, text: str, bound: str) -> None:
    if clause.operator == ":" or clause.operand.quoted:
        return
    if DECIMAL_NUMBER.fullmatch(text) and DECIMAL_NUMBER.fullmatch(bound):
        holds = _OPERATORS[clause.operator]
        if holds(text, bound) != holds(float(text), float(bound)):
            raise ExpressionError(
                f"{excerpt(clause.field)} holds a number as text, and text is compared by character, so "
                '"90" is above 1000; make it a number (`${{ value | plus: 0 }}`), '
                'or put the bound in "double quotes" to compare as text'
            )


def _fits_pattern(item: object, stretches: list[str]) -> bool:
    return fits(to_text(item), stretches) if isinstance(item, str | int | float) else item is not None
