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
from nodgate_engine.messages import message
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.context import fixed_context
from nodgate_engine.runs.start import StartRun, new_run, runnable_definition
from nodgate_engine.store import Tx
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import Gate


def explain_gates(tx: Tx, setup: EngineConfig, lookups: Lookups, start: StartRun) -> list[dict[str, Any]]:
    """Who a workflow's gates would ask, and why, without starting a run.

    There is one entry for each gate and each policy that it might use.
    """
    definition = runnable_definition(setup, start.workflow_id)
    run = new_run(tx, setup, start)
    unknown = {name: Pending(name) for name in ("steps", "variables", "foreach", "while", "error")}
    known = {"inputs": run.checkpoint.inputs, "now": iso(tx.now)}
    context = fixed_context(run, definition, setup.public_url) | unknown | known
    entries = []
    for gate in (step for step in definition.by_name.values() if isinstance(step, Gate)):
        for name, why in _possible_policies(setup, gate, context):
            entry = {"gate": gate.name, "policy": name, "why": why, "skipped": _is_skipped(gate, context)}
            entries.append(entry | _who_would_be_asked(tx, setup, lookups, name, start, context))
    return entries


def _is_skipped(gate: Gate, context: dict[str, Any]) -> bool:
    return gate.guard is not None and evaluate_partial(gate.guard, context) is False


def _possible_policies(setup: EngineConfig, gate: Gate, context: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The name of each policy that the gate might use, and why."""
    own = gate.with_.policy or "default"
    for number, rule in enumerate(setup.rules.routing, 1):
        try:
            matches = own in rule.instead_of and rule.matches(number, context)
        except StepError as refusal:
            if _is_skipped(gate, context):
                continue
            raise Invalid(
                message("gate `{gate}` would refuse these inputs: {why}", gate=gate.name, why=str(refusal))
            ) from None
        if matches:
            yield rule.policy, f"routing rule {number} matches: {rule.when}"
            return
        if matches is None:
            yield rule.policy, f"if routing rule {number} matches once earlier steps have run: {rule.when}"
    named = "the gate names it" if gate.with_.policy else "the gate names no policy"
    yield own, f"{named}, and no rule matches"


def _who_would_be_asked(
    tx: Tx, setup: EngineConfig, lookups: Lookups, name: str, start: StartRun, context: dict[str, Any]
) -> dict[str, Any]:
    rules = setup.rules
    policy = rules.policies[name]
    ballot = Ballot(requesters=list(start.requesters), stage_began_at=tx.now)
    approvers = Approvers(rules, policy, ballot, lookups, lambda: delegations.active(tx, name))

    def named(entries: tuple[str, ...]) -> list[dict[str, str]]:
        people = approvers.candidates(entries)
        return [{"name": person.name, "because": basis} for person, basis in people + approvers.delegates(people)]

    mode = mode_of(tx, name, policy)
    if may_be_automatic(policy, context) is False:
        mode = "manual"
    places, accounts = lifecycle.audience(approvers)
    return {
        "mode": mode,
        "stages": [
            {"name": each.name, "quorum": each.quorum, "approvers": named(each.approvers)} for each in policy.all_stages
        ],
        "escalation": named(policy.escalation),
        "barred": [] if policy.self_approval else list(start.requesters),
        "cards": places + accounts,
        "chat_decides": rules.chat_decides(name),
        "can_be_met": approvers.can_be_met(),
    }
