"""Says who a workflow's gates would ask, and why, without starting a run."""

from collections.abc import Iterator
from typing import Any

from nodgate_engine.approvals import delegations, lifecycle
from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.modes import may_be_automatic, mode_of
from nodgate_engine.approvals.requests import Ballot
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Invalid, StepError
from nodgate_engine.expressions import Pending, evaluate_partial
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.context import fixed_context
from nodgate_engine.runs.start import StartRun, new_run, runnable_definition
from nodgate_engine.store import Tx
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import Gate


def explain_gates(tx: Tx, setup: EngineConfig, lookups: Lookups, order: StartRun) -> list[dict[str, Any]]:
    """One entry for each gate and each policy that it might use."""
    definition, run = runnable_definition(setup, order.workflow_id), new_run(tx, setup, order)
    unknown = {name: Pending(name) for name in ("steps", "variables", "foreach", "while", "error")}
    context = fixed_context(run, definition, setup.public_url) | unknown
    context |= {"inputs": run.checkpoint.inputs, "now": iso(tx.now)}
    return [
        {
            "gate": gate.name,
            "policy": name,
            "why": why,
            "skipped": _is_skipped(gate, context),
        }
        | _voters(tx, setup, lookups, name, order, context)
        for gate in definition.by_name.values()
        if isinstance(gate, Gate)
        for name, why in _policies(setup, gate, context)
    ]


def _is_skipped(gate: Gate, context: dict[str, Any]) -> bool:
    return gate.guard is not None and evaluate_partial(gate.guard, context) is False


def _policies(setup: EngineConfig, gate: Gate, context: dict[str, Any]) -> Iterator[tuple[str, str]]:
    own = gate.with_.policy or "default"
    for number, rule in enumerate(setup.rules.routing, 1):
        try:
            matches = own in rule.instead_of and rule.matches(number, context)
        except StepError as refusal:
            if _is_skipped(gate, context):
                continue
            raise Invalid(f"gate `{gate.name}` would refuse these inputs: {refusal}") from None
        if matches:
            yield rule.policy, f"routing rule {number} matches: {rule.when}"
            return
        if matches is None:
            yield rule.policy, f"if routing rule {number} matches once earlier steps have run: {rule.when}"
    yield own, ("the gate names it" if gate.with_.policy else "the gate names no policy") + ", and no rule matches"


def _voters(
    tx: Tx, setup: EngineConfig, lookups: Lookups, name: str, order: StartRun, context: dict[str, Any]
) -> dict[str, Any]:
    rules, policy = setup.rules, setup.rules.policies[name]
    ballot = Ballot(requesters=list(order.requesters), stage_began_at=tx.now)
    voters = Approvers(rules, policy, ballot, lookups, lambda: delegations.active(tx, name))

    def named(entries: tuple[str, ...]) -> list[dict[str, str]]:
        people = voters.candidates(entries)
        return [{"name": person.name, "because": basis} for person, basis in people + voters.delegates(people)]

    mode = mode_of(tx, name, policy)
    if may_be_automatic(policy, context) is False:
        mode = "manual"
    places, accounts = lifecycle.audience(voters)
    return {
        "mode": mode,
        "stages": [
            {"name": each.name, "quorum": each.quorum, "approvers": named(each.approvers)} for each in policy.all_stages
        ],
        "escalation": named(policy.escalation),
        "barred": [] if policy.self_approval else list(order.requesters),
        "cards": places + accounts,
        "chat_decides": rules.chat_decides(name),
        "can_be_met": voters.can_be_met(),
    }
