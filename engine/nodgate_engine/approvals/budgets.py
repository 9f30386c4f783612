"""What each caller may ask for in a sliding period, and how much of that a policy may approve by itself.

A request takes its share as it opens, and holds it for as long as it is open. Once approved, the share counts for one
period from the approval, and then from each write that it covers. So no period sees more sent than the budget, however
long a request or its approval has waited.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from nodgate_engine.approvals import budget_ledger as ledger
from nodgate_engine.approvals.amount_settings import EXACT, ZERO, AmountFormat, Budget, written
from nodgate_engine.approvals.budget_ledger import GIVEN_BACK, WHILE_OPEN, Account, Kind, Share, Sum
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import BudgetLeft
from nodgate_engine.errors import StepError
from nodgate_engine.messages import Message, message
from nodgate_engine.store import Tx
from nodgate_engine.values import iso

OVER_BUDGET = "BudgetError"
"""The type of the error of a gate whose request does not fit."""
_KINDS: tuple[Kind, ...] = ("budget", "auto_budget")


class Spending(NamedTuple):
    """What a caller's open and approved requests have taken of one budget."""

    policy: str
    kind: Kind
    budget: Budget
    used: Sum
    form: AmountFormat | None

    @property
    def amount_left(self) -> Decimal | None:
        most = self.budget.amount
        return None if most is None else max(ZERO, EXACT.subtract(most, self.used.amount))

    @property
    def count_left(self) -> int | None:
        most = self.budget.count
        return None if most is None else max(0, most - self.used.shares)

    @property
    def shown(self) -> BudgetLeft:
        def in_words(amount: Decimal | None) -> str:
            return "" if amount is None else written(amount, self.form)

        return BudgetLeft(
            used=in_words(self.used.amount),
            left=in_words(self.amount_left),
            whole=in_words(self.budget.amount),
            count_left=self.count_left,
            count=self.budget.count,
            period=self.budget.period,
        )


def spending(tx: Tx, rules: Rules, caller: str, policies: Iterable[str] | None = None) -> list[Spending]:
    """Under each budget of these policies, or of all. The caller is a run's `started_by`, such as a key's name."""
    names = rules.policies if policies is None else policies
    accounts = (Account(name, caller, kind) for name in names for kind in _KINDS)
    found = (_spending(tx, rules.policies[account.policy], account) for account in accounts)
    return [each for each in found if each]


def left_now(tx: Tx, rules: Rules, request: Request) -> BudgetLeft | None:
    """What is left of the budget of this request's caller, if its policy has one."""
    policy = rules.policies.get(request.policy)
    found = _spending(tx, policy, _account(request, "budget")) if policy else None
    return found.shown if found else None


def keeps_shares(policy: Policy) -> bool:
    """Even with no budget, so that one which is added later counts what has been spent."""
    return bool(policy.amount or policy.budget or policy.auto_budget)


def lock_early(tx: Tx, rules: Rules, request: Request) -> None:
    """Call before a request opens or closes, even one with no share, as its run may go on to a gate that has one.

    The lock on a caller's budgets comes after a run's, and before those that its cards take.
    """
    if any(map(keeps_shares, rules.policies.values())):
        ledger.lock(tx, request.question.requester)


# A new request


def reserve(tx: Tx, policy: Policy, request: Request, *, automatic: bool) -> list[Share]:
    """The shares for a new request, to `store` once it is stored. Notes in its ballot what is left.

    Call `lock_early` first.

    Raises StepError if it is past the `budget`. One that is past the `auto_budget` gets no share of that.
    """
    account = _account(request, "budget")
    # If part of an earlier version has gone out, this one takes its share over.
    earlier = ledger.spent_at_gate(tx, request.intent.step_run) if request.version > 1 else []
    earlier = [each for each in earlier if each.account == account]
    amount = max([request.amount or ZERO, *(each.amount for each in earlier)])

    if budget := policy.budget:
        since = tx.now - budget.per
        used = ledger.total_under_lock(tx, account, since)
        for each in earlier:
            used = used.plus(each.amount, -1) if each.counts_from > since else used
        standing = Spending(request.policy, "budget", budget, used, policy.amount_format)
        if not _fits(budget, used.plus(amount)):
            raise StepError(OVER_BUDGET, _refusal(tx, account, standing, amount))
        request.ballot.budget = standing._replace(used=used.plus(amount)).shown
    for each in earlier:
        ledger.save(tx, each._replace(counts_from=GIVEN_BACK))

    shares = [Share(request.id, account, amount, WHILE_OPEN, is_spent=bool(earlier))]
    if automatic:
        shares += _automatic_share(tx, policy, request, amount)
    return shares


def store(tx: Tx, request: Request, shares: list[Share]) -> None:
    for share in shares:
        ledger.add(tx, share, request.intent.step_run)


def _automatic_share(tx: Tx, policy: Policy, request: Request, amount: Decimal) -> list[Share]:
    account = _account(request, "auto_budget")
    if budget := policy.auto_budget:
        used = ledger.total_under_lock(tx, account, tx.now - budget.per)
        if not _fits(budget, used.plus(amount)):
            standing = Spending(request.policy, "auto_budget", budget, used, policy.amount_format)
            request.ballot.past_auto_budget = standing.shown
            return []
    return [Share(request.id, account, amount, WHILE_OPEN)]


def _refusal(tx: Tx, account: Account, standing: Spending, amount: Decimal) -> Message:
    budget = standing.budget
    shown = standing.shown
    if standing.count_left == 0:
        left = message("all {count} requests for each {period} are used", count=shown.count, period=shown.period)
    else:
        left = message(
            "it is for {amount}, and {left} is left of {whole} for each {period}",
            amount=written(amount, standing.form),
            left=shown.left,
            whole=shown.whole,
            period=shown.period,
        )
    if not _fits(budget, Sum().plus(amount)):
        outlook = message("it can never fit, unless an admin raises the budget")
    elif oldest := ledger.oldest(tx, account, tx.now - budget.per, with_zeros=standing.count_left == 0):
        outlook = message("more frees up at {time}", time=iso(oldest + budget.per))
    else:
        outlook = message("open requests hold the rest, and more frees up when one is rejected, withdrawn or expires")
    return message(
        "this request is past its caller's budget under the policy `{policy}`: {left}; {outlook}",
        policy=account.policy,
        left=left,
        outlook=outlook,
    )


# A request that closes


def settle(tx: Tx, request: Request) -> None:
    """Call once it is in a final state. An approval starts its period, and any other end gives its share back."""
    if not request.ballot.has_share:
        return
    if request.state == "approved":
        ledger.count_from(tx, request.id, tx.now)
        return
    # The gateway from which a backup was taken may have sent it. A newer version carries that doubt on.
    is_in_doubt = follows_a_restore(request) and request.state != "superseded"
    for share in ledger.of_request(tx, request.id):
        at = min(share.counts_from, tx.now) if share.is_spent or is_in_doubt else GIVEN_BACK
        ledger.save(tx, share._replace(counts_from=at))


def give_back(tx: Tx, request: Request) -> None:
    """For an approval under which nothing was sent, and nothing will be."""
    ledger.count_from(tx, request.id, GIVEN_BACK)


def follows_a_restore(request: Request) -> bool:
    return any(change.kind == "restore" for change in request.question.changes)


# Before a write


def spend(tx: Tx, policy: Policy, request: Request) -> bool:
    """Count an approval from now, as a write that it covers is about to leave. False if a budget has no room for it."""
    ledger.lock(tx, request.question.requester)
    stored = {share.account.kind: share for share in ledger.of_request(tx, request.id)}
    is_automatic = any(vote.actor.kind == "policy" for vote in request.ballot.votes)
    shares = [
        stored.get(kind) or Share(request.id, _account(request, kind), request.amount or ZERO, GIVEN_BACK)
        for kind in (_KINDS if is_automatic else ("budget",))
    ]
    if not all(_has_room(tx, _budget(policy, share.account.kind), share) for share in shares):
        return False
    for share in shares:
        spent = share._replace(counts_from=tx.now, is_spent=True)
        if share.account.kind in stored:
            ledger.save(tx, spent)
        else:  # it was approved before its policy had a budget
            ledger.add(tx, spent, request.intent.step_run)
    return True


def _has_room(tx: Tx, budget: Budget | None, share: Share) -> bool:
    if budget is None:
        return True
    since = tx.now - budget.per
    if share.counts_from <= since:  # others may have taken its place
        return _fits(budget, ledger.total_under_lock(tx, share.account, since).plus(share.amount))
    if share.is_spent or _fits(budget, ledger.total_under_lock(tx, share.account, since)):
        return True
    # The budget has been lowered below what is reserved. What there is goes to those who come first.
    return _fits(budget, ledger.spent(tx, share.account, since).plus(share.amount))


def _fits(budget: Budget, used: Sum) -> bool:
    amount_fits = budget.amount is None or used.amount <= budget.amount
    return amount_fits and (budget.count is None or used.shares <= budget.count)


def _spending(tx: Tx, policy: Policy, account: Account) -> Spending | None:
    budget = _budget(policy, account.kind)
    if budget is None:
        return None
    used = ledger.total(tx, account, tx.now - budget.per)
    return Spending(account.policy, account.kind, budget, used, policy.amount_format)


def _budget(policy: Policy, kind: Kind) -> Budget | None:
    return policy.budget if kind == "budget" else policy.auto_budget


def _account(request: Request, kind: Kind) -> Account:
    """A child run's requester is the caller who started its parent."""
    return Account(request.policy, request.question.requester, kind)
