"""The workflows in a folder. One bad file disables that workflow alone."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from nodgate_engine.values import sha256
from nodgate_engine.workflow import checks
from nodgate_engine.workflow.checks import Review, Surroundings
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.document import BadFile, Document, Fault, read_text


@dataclass(frozen=True)
class Workflow:
    id: str
    source: str = ""
    hash: str = ""
    definition: Definition | None = None
    """None if the file has an error."""
    faults: tuple[Fault, ...] = ()


def load_file(path: Path, surroundings: Surroundings | None = None) -> Workflow:
    try:
        source = read_text(path)
        document = Document(source, str(path))
        definition = document.parse(Definition)
    except BadFile as bad:
        return Workflow(path.stem, faults=tuple(bad.faults))
    faults = tuple(sorted(set(checks.faults(Review(document, definition, surroundings)))))
    usable = all(fault.warning for fault in faults)
    return Workflow(path.stem, source, sha256(source), definition if usable else None, faults)


def files_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if re.fullmatch(r"[^.].*\.ya?ml", path.name, re.IGNORECASE)]


def load_folder(folder: Path, surroundings: Surroundings) -> dict[str, Workflow]:
    workflows: dict[str, Workflow] = {}
    for path in files_in(folder):
        if path.stem in workflows:
            clash = Fault(str(path), 1, f"two files give the workflow id `{path.stem}`; rename one")
            workflows[path.stem] = Workflow(path.stem, faults=(clash,))
        else:
            workflows[path.stem] = load_file(path, surroundings)
    return workflows


@lru_cache(maxsize=256)
def stored_data(source: str) -> dict[str, Any]:
    return Document(source, "the stored definition").data


@lru_cache(maxsize=256)
def stored_definition(source: str) -> Definition:
    """The definition that a run started with. It passed the checks of its day, and is not held to newer ones."""
    return Definition.model_validate(stored_data(source))
