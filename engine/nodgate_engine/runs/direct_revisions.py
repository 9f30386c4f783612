"""A caller revises a direct approval by asking again, in whole, and naming the request that this replaces."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, exists, select

from nodgate_engine.approvals import lifecycle, redaction, requests, revisions
from nodgate_engine.approvals.audit_details import audit_details
from nodgate_engine.cards import Change
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.files import File
from nodgate_engine.runs import attachments, records, spending
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.amendments import note_editor
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.runs.start import StartRun, key_digest
from nodgate_engine.store import Tx, tables
from nodgate_engine.uploads import records as uploads
from nodgate_engine.values import as_text, dump_json, fingerprint
from nodgate_engine.workflow.catalog import Workflow

_MOST_KEYS = 100
_LIVE_AND_REVISED = select(tables.runs.c.id).where(
    tables.runs.c.started_by == bindparam("caller"),
    tables.runs.c.finished_at.is_(None),
    tables.runs.c.triggered_by == DIRECT,
    exists().where(tables.requests.c.run_id == tables.runs.c.id, tables.requests.c.version > 1),
)


def made_with_key(tx: Tx, caller: str, idempotency_key: str) -> str | None:
    """The revision that the caller asked for with this key. Such keys have no index, so only live runs are read."""
    digest = key_digest(caller, idempotency_key)
    live = (records.load(tx, row["id"]) for row in tx.rows(_LIVE_AND_REVISED, caller=caller))
    return next(filter(None, (run.checkpoint.revision_keys.get(digest) for run in live)), None)


def revise(tx: Tx, config: EngineConfig, run: Run, replaced_id: str, workflow: Workflow, order: StartRun) -> str:
    """Put `order` in the place of what the locked run asks, and return the new request's id. A repeat finds that."""
    checkpoint = run.checkpoint
    digest = fingerprint([order.inputs_digest or order.inputs, order.metadata, [file.identity for file in order.files]])
    made_before: dict[str, dict[str, Any]] = checkpoint.metadata.get("revisions", {})
    if earlier := made_before.get(replaced_id):
        made = next(each.id for each in requests.of_run(tx, run.id) if each.version == earlier["version"])
        if earlier["digest"] != digest:
            raise Conflict(f"this approval has already been revised; its next version is {made}")
        _remember_key(tx, run, order, made)
        return made

    request = requests.load(tx, checkpoint.asking.request_id) if checkpoint.asking else None
    if request is None or tx.now >= request.expires_at:
        raise Conflict("this approval is no longer open, so it cannot be revised; ask without `revises`")
    if workflow.definition is None or workflow.hash != run.definition_hash:
        raise Conflict(
            "a revision can change the title, message, arguments and files; keep the other fields as they were"
        )
    redaction.require_none(config.rules, order.inputs, order.metadata)
    changes = [
        *_differences(_words(checkpoint.metadata), _words(order.metadata)),
        *_differences(checkpoint.inputs, order.inputs),
        *_file_changes(attachments.files_of(run, workflow.definition), order.files),
    ]
    if not changes:
        raise Invalid("nothing was changed; give a new title, message, argument or file")

    checkpoint.inputs = workflow.definition.checked_inputs(order.inputs)
    checkpoint.metadata = order.metadata | {"files": [file.model_dump() for file in order.files]}
    checkpoint.requesters = list(dict.fromkeys([*checkpoint.requesters, *order.requesters]))
    checkpoint.epoch += 1
    changed = [change.name for change in changes]
    note_editor(checkpoint, changed, None)
    uploads.keep_for(tx, run.id, order.files)
    tx.audit("request.amended", run.id, **audit_details(request), caller=order.caller, inputs=changed)
    lifecycle.supersede(tx, config.rules, request, changes, edited=True)
    checkpoint.metadata["revisions"] = made_before | {replaced_id: {"digest": digest, "version": request.version + 1}}
    advance_run(tx, config, run, request)
    spending.require_not_refused(run)
    if checkpoint.asking is None:  # raising undoes the revision, so the open request lives on
        raise Conflict(f"this cannot be asked: {(run.error or {}).get('message')}")
    revisions.check_revision(requests.latest(tx, checkpoint.asking.request_id).question)
    _remember_key(tx, run, order, checkpoint.asking.request_id)
    return checkpoint.asking.request_id


def _remember_key(tx: Tx, run: Run, order: StartRun, request_id: str) -> None:
    keys = run.checkpoint.revision_keys
    digest = key_digest(order.caller, order.idempotency_key)
    if order.idempotency_key is None or run.finished_at is not None or digest in keys:
        return
    if len(keys) >= _MOST_KEYS:
        raise Conflict(f"this approval has been revised with {_MOST_KEYS} idempotency keys; use one of them again")
    keys[digest] = request_id
    records.save(tx, run)


def _words(metadata: dict[str, Any]) -> dict[str, Any]:
    return {name: metadata[name] for name in ("title", "message")}


def _differences(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    return [
        Change(kind="value", name=name, before=as_text(before.get(name, "")), after=as_text(after.get(name, "")))
        for name in before | after
        if name not in before or name not in after or dump_json(before[name]) != dump_json(after[name])
    ]


def _file_changes(before: Sequence[File], after: Sequence[File]) -> list[Change]:
    if [file.identity for file in before] == [file.identity for file in after]:
        return []
    return [
        Change(kind="value", name="attachments", before=attachments.listed(before), after=attachments.listed(after))
    ]
