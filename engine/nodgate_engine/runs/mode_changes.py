"""Changes a policy's mode. From the console, loosening it is a request under that same policy."""

from dataclasses import replace
from typing import NamedTuple

from nodgate_engine.access import Principal, Resource, authorize, may
from nodgate_engine.approvals import external_resume, lifecycle, modes, requests
from nodgate_engine.approvals.policy import MODE_CHANGE, Mode, Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Owner
from nodgate_engine.runs import advance, records, start
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.start import StartRun
from nodgate_engine.store import Tx, switches
from nodgate_engine.values import dump_json, sha256
from nodgate_engine.workflow.catalog import Workflow, stored_definition
from nodgate_engine.workflow.document import suggestion

_ASKED_PREFIX = "mode-asked:"
"""With a policy's name, the switch that holds the id of the last run that asked to loosen it."""


class ModeChange(NamedTuple):
    policy: str
    mode: Mode | None
    """None goes back to the configuration's."""
    reason: str
    question: str = ""
    """What approvers are asked, if it comes to that."""


def change(tx: Tx, config: EngineConfig, actor: Actor, wanted: ModeChange) -> str | None:
    """Set the mode, or ask to. Returns the id of the request that must be approved first, if there is one."""
    rules = config.rules
    name = wanted.policy
    principal = Principal.of(rules, actor)
    authorize(principal, "team.manage")
    own = [each for each in rules.policies if _may_set(rules, principal, each)]
    if name not in own:
        raise NotFound(message("there is no policy `{policy}`{hint}", policy=name, hint=suggestion(name, own)))
    tx.lock_name(f"mode of {name}")
    if earlier := waiting(tx, name):
        if request_id := _same_request(config, earlier, actor, wanted):
            return request_id
        advance.cancel_run(tx, config, records.lock(tx, earlier.id), actor)
    policy = rules.policies[name]
    loosens = modes.is_looser(wanted.mode or policy.mode, than=modes.mode_of(tx, name, policy))
    if loosens and actor.kind != "cli":  # the command line can edit the configuration anyway
        external_resume.require_recent_sign_in(tx, rules, actor, [name])
        return _ask(tx, config, actor, wanted)
    modes.set_mode(tx, rules, name, wanted.mode, actor=actor, reason=wanted.reason)
    return None


def _may_set(rules: Rules, principal: Principal, policy: str) -> bool:
    return may(principal, "team.manage", Resource(f"policy {policy}", team=rules.teams.of_policy(policy)))


def _same_request(config: EngineConfig, earlier: Run, actor: Actor, wanted: ModeChange) -> str | None:
    """The open request, if this admin has just asked for the very same. Asking again would void its votes."""
    asking = earlier.checkpoint.asking
    asker = Owner("console", config.rules.identify(actor.principal).key)
    same_mode = earlier.definition_hash == sha256(_workflow_source(wanted.policy, wanted.mode))
    same_reason = earlier.checkpoint.metadata.get("reason") == wanted.reason
    is_same = actor.kind == "console" and earlier.owner == asker and same_mode and same_reason
    return asking.request_id if asking and is_same else None


def waiting(tx: Tx, name: str) -> Run | None:
    """The run that asks to loosen this policy, if one is still open."""
    run_id = switches.get(tx, _ASKED_PREFIX + name)
    run = records.load(tx, run_id) if run_id else None
    return run if run and run.finished_at is None else None


def withdraw_orphans(tx: Tx, config: EngineConfig, actor: object) -> None:
    """Cancel the requests to loosen a policy of those who are no longer admins. Run for each new configuration."""
    for name in switches.names(tx, _ASKED_PREFIX):
        run = waiting(tx, name)
        if run is None:
            continue
        asker = Actor.from_console(run.owner.name, method="")
        if not _may_set(config.rules, Principal.of(config.rules, asker), name):
            advance.cancel_run(tx, config, records.lock(tx, run.id), actor)


def carry_out(tx: Tx, config: EngineConfig, lookups: Lookups, request: Request) -> None:
    """Set the mode that was approved. Call it in the transaction that approves, before the run moves on."""
    if changes := lifecycle.lapses(tx, config.rules, request, lookups):
        lifecycle.supersede(tx, config.rules, request, changes)
        return
    # The mode is read from the definition's hash, as that is sealed with the request.
    for mode in (None, *modes.MODES):
        if sha256(_workflow_source(request.policy, mode)) == request.intent.definition_hash:
            last = request.ballot.votes[-1]
            modes.set_mode(tx, config.rules, request.policy, mode, actor=last.actor, request=request.id, reason="")


def _ask(tx: Tx, config: EngineConfig, actor: Actor, wanted: ModeChange) -> str:
    """Start a run of one gate, under the policy that is to be loosened."""
    source = _workflow_source(wanted.policy, wanted.mode)
    asker = config.rules.identify(actor.principal).key
    workflow = Workflow("policy:mode", source, sha256(source), stored_definition(source))
    records.keep_sources(tx, [workflow])
    metadata = {"question": wanted.question, "reason": wanted.reason}
    new_run = StartRun(
        workflow.id, {}, str(Owner("console", asker)), [asker], metadata, trigger=MODE_CHANGE, policy=wanted.policy
    )
    run_id = start.start_run(tx, replace(config, workflows={workflow.id: workflow}), new_run)
    (request,) = requests.of_run(tx, run_id)
    if request.state != "pending":
        raise Conflict(
            message(
                "loosening `{policy}` needs approval under that policy, and too few others could give it;"
                " set `mode` in the configuration file, or run `nodgate policy mode`",
                policy=wanted.policy,
            )
        )
    switches.put(tx, _ASKED_PREFIX + wanted.policy, run_id)
    return request.id


def _workflow_source(policy: str, mode: Mode | None) -> str:
    """Its hash is stored in open requests, so the text must stay as it is."""
    gate = {"message": "{{ metadata.question }}\n{{ metadata.reason }}", "policy": policy}
    definition = {
        "name": "Policy mode",
        "triggers": [{"type": "manual"}],
        "consts": {"mode": mode or "config"},
        "steps": [{"name": "review", "type": "waitForApproval", "timeout": "3d", "with": gate}],
    }
    return dump_json(definition, indent=1)
