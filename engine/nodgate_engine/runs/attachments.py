"""Which files a run has, and how ids from its caller become files.

A map in a file's place is believed only if it equals a file that the run, or its parent, has already. So no caller
can make one up, and a digest in a run is always one that the gateway worked out.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from nodgate_engine.errors import Invalid
from nodgate_engine.files import MOST_FILES, File
from nodgate_engine.messages import message
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.store import Tx
from nodgate_engine.uploads import records as uploads
from nodgate_engine.values import as_text
from nodgate_engine.workflow import file_inputs
from nodgate_engine.workflow.definition import Definition

_LONGEST_ID = 60


def files_of(run: Run, definition: Definition) -> tuple[File, ...]:
    """Each of the run's files, once. Every request of the run shows and covers them all."""
    if run.triggered_by == DIRECT:  # only then is `metadata` the gateway's own
        return tuple(map(File.model_validate, run.checkpoint.metadata.get("files", ())))
    return in_inputs(definition, run.checkpoint.inputs)


def in_inputs(definition: Definition, inputs: Mapping[str, Any]) -> tuple[File, ...]:
    """Each file in a run's inputs, once."""
    entries = file_inputs.entries(definition.input_schema, inputs)
    return tuple(dict.fromkeys(File.model_validate(each) for each in entries if isinstance(each, dict)))


def own_uploads(tx: Tx, caller: str, file_ids: Sequence[str], *, lock: bool = True) -> dict[str, File]:
    """The files with these ids, by id. Another caller's is refused as if there were no such file."""
    _require_few(len(file_ids))
    found = uploads.owned_by(tx, caller, file_ids, lock=lock) if file_ids else {}
    for missing in (each for each in file_ids if each not in found):
        raise Invalid(
            message(
                "you have no upload with the id {id}, or it has expired; upload the file with `POST /api/files`",
                id=repr(missing[:_LONGEST_ID]),
            )
        )
    return found


def from_caller(
    tx: Tx, definition: Definition, inputs: dict[str, Any], caller: str, *, lock: bool = True
) -> dict[str, Any]:
    """The inputs of a new run, with a file for each id."""
    return _resolved(definition, inputs, _uploads_in(tx, definition, inputs, caller, lock=lock), known=())


def from_parent(definition: Definition, inputs: dict[str, Any], parents_files: Sequence[File]) -> dict[str, Any]:
    """The inputs of a child run. It takes no id, which would bring in a file that the parent's cards did not show."""
    return _resolved(definition, inputs, {}, known=parents_files)


def from_amendment(tx: Tx, run: Run, definition: Definition, inputs: dict[str, Any]) -> dict[str, Any]:
    """The changed inputs, with a file for each id. A file that was only uploaded again is no change."""
    known = files_of(run, definition)
    uploaded = _uploads_in(tx, definition, inputs, run.started_by, lock=True)
    by_id = {
        file_id: next((each for each in known if each.identity == file.identity), file)
        for file_id, file in uploaded.items()
    }
    resolved = _resolved(definition, inputs, by_id, known)
    _require_few(len(file_inputs.entries(definition.input_schema, run.checkpoint.inputs | resolved)))
    uploads.keep_for(tx, run.id, in_inputs(definition, resolved))
    return resolved


def without_ids(definition: Definition, inputs: dict[str, Any]) -> dict[str, Any]:
    """Resolved inputs as they are compared, so that a retry which has uploaded its files again is the same request."""
    return file_inputs.replaced(definition.input_schema, inputs, lambda _, entry: File(**entry).identity)


def in_words(definition: Definition, name: str, value: Any) -> str:
    """An input's value for a list of changes."""
    if name not in file_inputs.names(definition.input_schema):
        return as_text(value)
    return listed(in_inputs(definition, {name: value}))


def listed(files: Sequence[File]) -> str:
    """A part of its digest tells apart two files of one name."""
    return "\n".join(f"{file.name} ({file.sha256[:8]})" for file in files)


def _uploads_in(tx: Tx, definition: Definition, inputs: dict[str, Any], caller: str, *, lock: bool) -> dict[str, File]:
    entries = file_inputs.entries(definition.input_schema, inputs)
    return own_uploads(tx, caller, [each for each in entries if isinstance(each, str)], lock=lock)


def _resolved(
    definition: Definition, inputs: dict[str, Any], by_id: Mapping[str, File], known: Sequence[File]
) -> dict[str, Any]:
    _require_few(len(file_inputs.entries(definition.input_schema, inputs)))
    known_maps = [file.model_dump() for file in known]

    def resolve(name: str, entry: Any) -> dict[str, Any]:
        if isinstance(entry, str) and entry in by_id:
            return by_id[entry].model_dump()
        if entry in known_maps:
            return known_maps[known_maps.index(entry)]
        raise Invalid(
            message(
                "`{name}` is a file: give the id that `POST /api/files` returned or, from another workflow,"
                " one of its own file inputs",
                name=name,
            )
        )

    return file_inputs.replaced(definition.input_schema, inputs, resolve)


def _require_few(count: int) -> None:
    if count > MOST_FILES:
        raise Invalid(message("a request can have at most {most} files; put the rest in an archive", most=MOST_FILES))
