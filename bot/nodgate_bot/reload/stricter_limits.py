"""For a refused file: from a limit in force and the file's unchecked value, the limit that allows no more than either.

A value that cannot be read changes nothing.
"""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from nodgate_bot.config.leftovers import copy_with
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.records import Amount, AmountExpression, Budget

Limit = TypeVar("Limit", int, date, Decimal)


def patterns(old: tuple[str, ...] | None, new: Any) -> tuple[str, ...] | None:
    """Those of each list that the other covers. None stands for everything."""
    written = _read(tuple[str, ...], [new] if isinstance(new, str) else new)
    if old is None or written is None:
        return written if old is None else old
    kept = (each for own, other in ((old, written), (written, old)) for each in own if _is_covered(each, other))
    return tuple(dict.fromkeys(kept))


def count(old: int | None, new: Any) -> int | None:
    return _lower(old, _read(Annotated[int, Field(ge=1)], new))


def day(old: date | None, new: Any) -> date | None:
    return _lower(old, _read(date, new))


def of_policy(policy: Policy, setting: Callable[[str], Any]) -> dict[str, Any]:
    """The changes to a policy's amounts. `setting` gives the file's value for one of its keys."""
    limits = _read(dict[str, Any], setting("approval_limits")) or {}
    lowered = {entry: _lower(policy.approval_limits.get(entry), _read(Amount, each)) for entry, each in limits.items()}
    approval_limits = policy.approval_limits | {entry: each for entry, each in lowered.items() if each is not None}
    budgets = {name: _budget(getattr(policy, name), _read(Budget, setting(name))) for name in ("budget", "auto_budget")}
    amount = policy.amount or _read(AmountExpression, setting("amount"))
    if amount is None:  # then only a count can be limited
        return {name: each for name, each in budgets.items() if each is None or each.amount is None}
    return {"amount": amount, "approval_limits": approval_limits, **budgets}


def kept_by_name(policies: dict[str, Policy], before: Rules, after: Rules) -> dict[str, Policy]:
    """A role can carry a limit. Whoever has lost that role keeps the limit, as they may still approve by name."""
    kept = {}
    for name, policy in policies.items():
        team = after.teams.of_policy(name)
        limits = dict(policy.approval_limits)
        for entry, limit in policy.approval_limits.items():
            had, have = ({each.key for each in rules.people_named_by(entry, team)} for rules in (before, after))
            limits |= {person: min(limit, limits.get(person, limit)) for person in (had - have) & after.people.keys()}
        kept[name] = copy_with(policy, approval_limits=limits)
    return kept


def _budget(old: Budget | None, new: Budget | None) -> Budget | None:
    if old is None or new is None:
        return old or new
    lower = {"amount": _lower(old.amount, new.amount), "count": _lower(old.count, new.count)}
    return old.model_copy(update={**lower, "per": max(old.per, new.per)})


def _is_covered(pattern: str, others: tuple[str, ...]) -> bool:
    """Only a `*` can stand for a wildcard of the pattern."""
    is_plain = not set(pattern) & set("*?[")
    usable = (each for each in others if is_plain or not set(each) & set("?["))
    return pattern in others or any(fnmatchcase(pattern, each) for each in usable)


def _lower(old: Limit | None, new: Limit | None) -> Limit | None:
    return min((each for each in (old, new) if each is not None), default=None)


def _read(kind: Any, value: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        return None
