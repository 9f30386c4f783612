"""Turns a caller's question into a run."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nodgate_engine.approvals import requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.direct import masking
from nodgate_engine.errors import Conflict, Forbidden, Invalid
from nodgate_engine.expressions import condition_reads
from nodgate_engine.keys import SigningKey
from nodgate_engine.runs import records, starting
from nodgate_engine.runs.context import overlaps
from nodgate_engine.runs.quota import Quota
from nodgate_engine.runs.records import DIRECT
from nodgate_engine.runs.setup import Setup
from nodgate_engine.runs.starting import Order
from nodgate_engine.store import Tx
from nodgate_engine.values import dump_json, sha256
from nodgate_engine.workflow.catalog import Workflow, stored_definition

_MOST_SECRET_VALUES = 100
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


@dataclass(frozen=True, kw_only=True)
class Ask:
    caller: str = ""
    title: str
    message: str
    name: str
    arguments: dict[str, Any]
    secret: Sequence[str]
    editable: Sequence[str]
    policy: str | None
    may_name: Sequence[str] = ()
    """The policies that the caller's key allows."""
    requesters: Sequence[str] = ()
    timeout: float
    report_within: float
    idempotency_key: str | None
    idempotency_fingerprint: str | None = None
    """Of what the arguments were made from. A repeat is compared by this, in place of them."""


def ask(tx: Tx, setup: Setup, question: Ask, quota: Quota) -> str:
    """The id of the first request. Raising undoes it all, so a refusal leaves no run and no card."""
    _check(setup.rules, question)
    workflow = _workflow(question)
    orders = [_order(question, workflow, key) for key in setup.keys]
    if question.idempotency_fingerprint:
        orders += [replace(order, inputs_digest=None) for order in orders]
    for order in orders[1:]:  # asked before the signing key was rotated, or with no fingerprint
        with suppress(Conflict):
            if earlier := starting.earlier_run(tx, order):
                return requests.of_run(tx, earlier)[0].id
    if earlier := starting.earlier_run(tx, orders[0]):
        return requests.of_run(tx, earlier)[0].id
    records.keep_sources(tx, [workflow])
    run_id = starting.start(tx, replace(setup, workflows={workflow.id: workflow}), orders[0], quota)
    asked = requests.of_run(tx, run_id)
    if not asked:
        raise Invalid(f"this cannot be asked: {(records.load(tx, run_id).error or {}).get('message')}")
    if question.policy not in (None, asked[0].policy):
        raise Forbidden(f"the routing rules put this action under the policy `{asked[0].policy}`; leave `policy` out")
    return asked[0].id


def _check(rules: Rules, question: Ask) -> None:
    arguments, secret = question.arguments, question.secret
    if question.policy not in (None, "default", *question.may_name):
        raise Forbidden(f"this key may not name the policy `{question.policy}`; add it to the key's `policies`")
    for field, names in (("secret", secret), ("editable", question.editable)):
        if unknown := set(names) - arguments.keys():
            raise Invalid(f"`{field}` names `{min(unknown)}`, which is not one of the arguments")
    if both := set(secret) & set(question.editable):
        raise Invalid(f"`{min(both)}` is secret, so an approver could not see it to edit it")
    if masking.count_texts(arguments, secret) > _MOST_SECRET_VALUES:
        raise Invalid(f"the secret arguments are over the limit of {_MOST_SECRET_VALUES} values")
    masking.require_kept_apart(question.name, arguments, secret)
    conditions = [*(rule.when for rule in rules.routing), *(each.auto_when for each in rules.policies.values())]
    reads = [path for condition in conditions if secret and condition for path in condition_reads(condition)]
    for name in secret:
        if overlaps(reads, [("inputs", name), ("action", "arguments", name)]):
            raise Forbidden(f"the rules choose a policy by `{name}`, so it cannot be secret")


def _order(question: Ask, workflow: Workflow, key: SigningKey) -> Order:
    arguments, secret = question.arguments, sorted(set(question.secret))
    title, message = (masking.scrubbed(text, arguments, secret) for text in (question.title, question.message))
    metadata = {
        "title": " ".join(title.split()),
        "message": message,
        "secret": secret,
        "policy": question.policy,
        "editable": sorted(question.editable),
    }
    shown = masking.masked(key, question.caller, arguments, secret)
    order = Order(workflow.id, shown, question.caller, question.requesters, metadata, question.idempotency_key, DIRECT)
    if not question.idempotency_fingerprint:
        return order
    # Keyed, as it may be a plain digest of a secret.
    digest = hmac.digest(key.for_secrets, question.idempotency_fingerprint.encode(), "sha256")
    return replace(order, inputs_digest=digest.hex())


def _workflow(question: Ask) -> Workflow:
    """The caller's words are read from `metadata` and `inputs`, so none of them is ever a template."""
    editable = {name: _schema_like(question.arguments[name]) for name in question.editable}
    gate = {
        "message": "{{ metadata.title }}\n{{ metadata.message }}",
        "policy": question.policy,
        "editable": [*editable],
    }
    timeout, report_within = (f"{max(1, round(each))}s" for each in (question.timeout, question.report_within))
    definition = {
        "name": question.name,
        "triggers": [{"type": "manual"}],
        "inputs": {"type": "object", "properties": editable | dict.fromkeys(question.secret, masking.SCHEMA)},
        "steps": [
            {"name": "review", "type": "waitForApproval", "timeout": timeout, "with": gate},
            {"name": "act", "type": "claim", "timeout": timeout, "effect": {"outcome-timeout": report_within}},
        ],
    }
    source = dump_json(definition, indent=1)
    return Workflow(f"action:{question.name}", source, sha256(source), stored_definition(source))


def _schema_like(value: Any) -> dict[str, Any]:
    return {"type": _JSON_TYPES[type(value)]} if type(value) in _JSON_TYPES else {}
