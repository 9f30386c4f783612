"""The rows behind budgets: each request's *share*, and a running total for each caller.

A share counts while its `counts_from` is inside the period. Giving one back only moves that time into the past, which
is safe without a lock. Whatever makes a share count for more holds the caller's lock.

The total is the sum of the shares that are marked `is_in_total`. A sum reads it and the few shares whose mark is out of
date, so its cost does not depend on how many count. Amounts are text, as SQLite has no exact decimals.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from sqlalchemy import bindparam, false, func, insert, literal_column, select, text, true, union_all, update

from nodgate_engine.approvals.amount_settings import EXACT, ZERO, plain
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import budget_shares, budget_totals

Kind = Literal["budget", "auto_budget"]

WHILE_OPEN = 1e15
"""The `counts_from` of an open request's share, which no period leaves behind."""
GIVEN_BACK = -1e15
_MOST_OUT_OF_DATE = 32
_MOST_MARKED = 2000
"""By one check, so that a burst which has left the period together makes no long transaction."""


class Account(NamedTuple):
    """One caller's standing under one of a policy's two budgets."""

    policy: str
    caller: str
    kind: Kind


class Share(NamedTuple):
    request_id: str
    account: Account
    amount: Decimal
    counts_from: float
    is_spent: bool = False
    """A write that it covers has been cleared to leave."""


class Sum(NamedTuple):
    amount: Decimal = ZERO
    shares: int = 0

    def plus(self, amount: Decimal | str, shares: int = 1) -> "Sum":
        """With so many more shares of this amount each, or fewer if the number is negative."""
        return Sum(EXACT.fma(Decimal(amount), shares, self.amount), self.shares + shares)


_SHARE = budget_shares.c
_TOTAL = budget_totals.c
# Not named as the columns are, which an update would take for new values.
_OF_ACCOUNT = [_SHARE[name] == bindparam(f"_{name}") for name in Account._fields]
_INSIDE = _SHARE.counts_from > bindparam("_since")
_HAS_ENTERED = (*_OF_ACCOUNT, _SHARE.is_in_total == false(), _INSIDE)
_HAS_LEFT = (*_OF_ACCOUNT, _SHARE.is_in_total == true(), ~_INSIDE)
_EITHER_MARK = _SHARE.is_in_total.in_([false(), true()])  # so that the index reaches `counts_from`

_TOTAL_OF_ACCOUNT = select(_TOTAL.amount, _TOTAL.shares).where(
    *(_TOTAL[name] == bindparam(f"_{name}") for name in Account._fields)
)
_BY_AMOUNT = select(_SHARE.amount, func.count().label("shares")).group_by(_SHARE.amount)
# One statement, so that its parts agree even without the lock.
_PARTS_OF_SUM = union_all(
    _TOTAL_OF_ACCOUNT.add_columns(literal_column("0").label("sign")),
    _BY_AMOUNT.where(*_HAS_ENTERED).add_columns(literal_column("1")),
    _BY_AMOUNT.where(*_HAS_LEFT).add_columns(literal_column("-1")),
).subquery()
_SUM = select(_PARTS_OF_SUM)
_SPENT = _BY_AMOUNT.where(*_OF_ACCOUNT, _EITHER_MARK, _INSIDE, _SHARE.is_spent)
_OLDEST = (
    select(_SHARE.counts_from)
    .where(*_OF_ACCOUNT, _SHARE.is_in_total == bindparam("_mark"), _INSIDE, _SHARE.counts_from < WHILE_OPEN)
    .where(_SHARE.amount != bindparam("_other_than"))
    .order_by(_SHARE.counts_from)
    .limit(1)
)
_IDS = select(_SHARE.request_id)
# A row that is being given back is left for next time: its transaction may be about to wait for the caller's lock.
_MARK = {
    sign: update(budget_shares)
    .where(_SHARE.request_id.in_(which.limit(_MOST_MARKED).with_for_update(skip_locked=True)))
    .where(_SHARE.kind == bindparam("_kind"))
    .values(is_in_total=sign > 0)
    .returning(_SHARE.amount)
    for sign, which in ((1, _IDS.where(*_HAS_ENTERED)), (-1, _IDS.where(*_HAS_LEFT)))
}
_SAVE_TOTAL = text(
    "INSERT INTO budget_totals (policy, caller, kind, amount, shares)"
    " VALUES (:policy, :caller, :kind, :amount, :shares)"
    " ON CONFLICT (policy, caller, kind) DO UPDATE SET amount = excluded.amount, shares = excluded.shares"
)
_ADD = insert(budget_shares)
_OF_REQUEST = _SHARE.request_id == bindparam("_request")
_SHARES_OF_REQUEST = select(budget_shares).where(_OF_REQUEST)
_SPENT_AT_GATE = select(budget_shares).where(
    _SHARE.step_run == bindparam("step_run"), _SHARE.is_spent, _SHARE.counts_from > GIVEN_BACK
)
_MOVE = update(budget_shares).where(_OF_REQUEST)
_MOVE_ONE = _MOVE.where(_SHARE.kind == bindparam("_kind"))


def lock(tx: Tx, caller: str) -> None:
    """One lock for all of a caller's budgets, so that two runs cannot take two of them in opposite orders."""
    tx.lock_name(f"budgets of {caller}")


def total(tx: Tx, account: Account, since: float) -> Sum:
    """The shares that count from a later time than this."""
    return _added_up(tx.rows(_SUM, **_named(account), _since=since))


def total_under_lock(tx: Tx, account: Account, since: float) -> Sum:
    """`total`, which also has the running total catch up when it has fallen behind."""
    parts = tx.rows(_SUM, **_named(account), _since=since)
    if sum(part["shares"] for part in parts if part["sign"]) > _MOST_OUT_OF_DATE:
        running = _added_up(part for part in parts if not part["sign"])
        for sign, statement in _MARK.items():
            for row in tx.rows(statement, **_named(account), _since=since):
                running = running.plus(row["amount"], sign)
        tx.changes(_SAVE_TOTAL, **account._asdict(), amount=plain(running.amount), shares=running.shares)
    return _added_up(parts)


def spent(tx: Tx, account: Account, since: float) -> Sum:
    """The part of `total` that has gone out. This does read every share in the period."""
    found = Sum()
    for row in tx.rows(_SPENT, **_named(account), _since=since):
        found = found.plus(row["amount"], row["shares"])
    return found


def oldest(tx: Tx, account: Account, since: float, *, with_zeros: bool) -> float | None:
    """The `counts_from` of the share that will leave the period next. None if only open requests have one."""
    wanted = {**_named(account), "_since": since, "_other_than": "" if with_zeros else "0"}
    rows = [row for mark in (False, True) for row in tx.rows(_OLDEST, **wanted, _mark=mark)]
    return min((row["counts_from"] for row in rows), default=None)


def add(tx: Tx, share: Share, step_run: str) -> None:
    tx.execute(
        _ADD,
        request_id=share.request_id,
        **share.account._asdict(),
        step_run=step_run,
        amount=plain(share.amount),
        counts_from=share.counts_from,
        is_spent=share.is_spent,
        is_in_total=False,
    )


def of_request(tx: Tx, request_id: str) -> list[Share]:
    return list(map(_share, tx.rows(_SHARES_OF_REQUEST, _request=request_id)))


def spent_at_gate(tx: Tx, step_run: str) -> list[Share]:
    """The shares of a gate's earlier requests under which something has gone out."""
    return list(map(_share, tx.rows(_SPENT_AT_GATE, step_run=step_run)))


def save(tx: Tx, share: Share) -> None:
    """Its amount never changes, or the running total would be wrong."""
    this = {"_request": share.request_id, "_kind": share.account.kind}
    tx.execute(_MOVE_ONE, **this, counts_from=share.counts_from, is_spent=share.is_spent)


def count_from(tx: Tx, request_id: str, at: float) -> None:
    """For all the shares of a request."""
    tx.execute(_MOVE, _request=request_id, counts_from=at)


def _named(account: Account) -> dict[str, str]:
    return {f"_{name}": value for name, value in account._asdict().items()}


def _added_up(parts: Iterable[dict[str, Any]]) -> Sum:
    found = Sum()
    for part in parts:
        if part["sign"]:
            found = found.plus(part["amount"], part["sign"] * part["shares"])
        else:
            found = Sum(EXACT.add(found.amount, Decimal(part["amount"])), found.shares + part["shares"])
    return found


def _share(row: dict[str, Any]) -> Share:
    account = Account(row["policy"], row["caller"], row["kind"])
    return Share(row["request_id"], account, Decimal(row["amount"]), row["counts_from"], row["is_spent"])
