"""Ways to take one guard out of a gateway process, each with the breach that the checker must then report."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest.mock import patch

from chaos.checker import Breach
from chaos.jobs import AUTO_BUDGET, BUDGET
from nodgate_bot import outbound
from nodgate_engine import access, direct
from nodgate_engine.approvals import budgets, decide
from nodgate_engine.jobs import queue
from nodgate_engine.operations import outcomes
from nodgate_engine.services.requests import Requests
from nodgate_engine.store import transaction


class Guard(NamedTuple):
    remove: Callable[[], None]
    breach: Breach


def replace(owner: object, name: str, value: object) -> None:
    """Fails if the product no longer has that name."""
    patch.object(owner, name, value).start()


def _acknowledge_first() -> None:
    tap, pending = Requests.tap, []

    async def later(*arguments: Any, **options: Any) -> None:
        await asyncio.sleep(0.5)
        await tap(*arguments, **options)

    async def at_once(*arguments: Any, **options: Any) -> decide.VoteResult:
        pending.append(asyncio.create_task(later(*arguments, **options)))
        return decide.VoteResult("decided")

    replace(Requests, "tap", at_once)


def _resend_unknown_writes() -> None:
    apply_reply = outcomes.apply_reply
    replace(outcomes, "apply_reply", lambda *heard, idempotent: apply_reply(*heard, idempotent=True))


def _ignore_rejections() -> None:
    read = decide._read_answer
    replace(decide, "_read_answer", lambda request, given, **how: read(request, given | {"approved": True}, **how))


def _call_silence_success() -> None:
    verdict = outcomes.classify_reply

    def hopeful(operation: Any, reply: Any) -> tuple[str, str]:
        return (
            ("succeeded", "") if reply.verdict == "unknown" and operation.plan.is_write else verdict(operation, reply)
        )

    replace(outcomes, "classify_reply", hopeful)


def _drop_the_fence() -> None:
    replace(queue, "hold", lambda tx, job: None)
    replace(outbound, "deadline_has_passed", lambda: False)


def _grant_claims_again() -> None:
    claim = direct.claim

    def generous(*arguments: Any) -> object:
        answer = claim(*arguments)
        is_second = isinstance(answer, direct.ClaimRefusal) and answer.reason == "claimed"
        return (lambda: "a second proof") if is_second else answer

    replace(direct, "claim", generous)


def _abandon_jobs() -> None:
    replace(queue, "rescue", lambda tx, me: None)
    replace(queue, "LEASE", 1e6)


def _unlink_the_log() -> None:
    link = transaction.link
    replace(transaction, "link", lambda previous, seq, body: link("", seq, body))


def _ignore_budget(amount: int) -> None:
    fits = budgets._fits
    replace(budgets, "_fits", lambda budget, used: budget.amount == amount or fits(budget, used))


def _let_keys_leave_their_teams() -> None:
    holds = access._holds

    def anywhere(grant: Any, principal: Any, team: str, resource: Any) -> bool:
        is_a_read = principal.key and grant.scope == "read-all"
        return holds(grant, principal, principal.key_team if is_a_read else team, resource)

    replace(access, "_holds", anywhere)


GUARDS = {
    "commit-first": Guard(_acknowledge_first, Breach.LOST),
    "hold-unknown": Guard(_resend_unknown_writes, Breach.REPEATED),
    "rejection": Guard(_ignore_rejections, Breach.UNAPPROVED),
    "doubt": Guard(_call_silence_success, Breach.FALSE_SUCCESS),
    "fence": Guard(_drop_the_fence, Breach.REPEATED),
    "claim-once": Guard(_grant_claims_again, Breach.REPEATED),
    "rescue": Guard(_abandon_jobs, Breach.UNFINISHED),
    "audit-chain": Guard(_unlink_the_log, Breach.AUDIT),
    "budget": Guard(lambda: _ignore_budget(BUDGET), Breach.OVERSPENT),
    "auto-budget": Guard(lambda: _ignore_budget(AUTO_BUDGET), Breach.AUTO_OVERSPENT),
    "teams": Guard(_let_keys_leave_their_teams, Breach.CROSSED),
}
