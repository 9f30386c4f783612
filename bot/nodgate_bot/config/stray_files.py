"""Files that were meant as workflows or scenarios, and would be passed over for their name or place."""

import re
from collections.abc import Iterator
from pathlib import Path

from nodgate_engine.workflow.catalog import files_in, is_yaml
from nodgate_engine.workflow.document import MAX_FILE_BYTES, Location

RENAME = "its name does not end in .yaml; rename it, or end it in .off if that is meant"

_SET_ASIDE = re.compile(r"(~|#|\.(off|disabled|bak|old|orig|rej|tmp|swp|example|sample|md))$", re.IGNORECASE)
_ADDED_BY_AN_EDITOR = re.compile(r"\.ya?ml\.(txt|rtf|docx?)$", re.IGNORECASE)
_OF_A_WORKFLOW = re.compile(r"^steps:", re.MULTILINE)
_OF_A_SCENARIO = re.compile(r"^[ -]*expect:", re.MULTILINE)


def files_under(folder: Path) -> list[Path]:
    """At any depth, and through links. Hidden files and folders are left out."""
    found: list[Path] = []
    seen: set[Path] = set()
    waiting = [folder]
    for each in waiting:
        if each.resolve() not in seen:
            seen.add(each.resolve())
            for path in sorted(each.glob("[!.]*")):
                (waiting if path.is_dir() else found).append(path)
    return found


def is_misnamed_scenario(path: Path) -> bool:
    return _is_misnamed(path, _OF_A_SCENARIO)


def is_mistyped(workflows: Path, beside: Path) -> bool:
    """Whether `workflows` names a folder that is not there. The default one may be left out."""
    return workflows != beside / "workflows" and not workflows.is_dir()


def advice_on_workflows(folder: Path) -> Iterator[tuple[Location, str]]:
    """A gateway needs no workflow, so an empty folder is no fault."""
    loaded = set(files_in(folder))
    for path in files_under(folder):
        name = path.relative_to(folder.parent)
        if _is_misnamed(path, _OF_A_WORKFLOW):
            yield ("workflows",), f"`{name}` is not loaded, as {RENAME}"
        elif is_yaml(path) and path not in loaded and _holds(path, _OF_A_WORKFLOW):
            yield ("workflows",), f"`{name}` is not loaded, as it is in a subfolder; move it up to `{folder.name}`"


def _is_misnamed(path: Path, sign: re.Pattern[str]) -> bool:
    if is_yaml(path) or _SET_ASIDE.search(path.name):
        return False
    return bool(_ADDED_BY_AN_EDITOR.search(path.name)) or _holds(path, sign)


def _holds(path: Path, sign: re.Pattern[str]) -> bool:
    if not path.is_file():  # a pipe would never end
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(sign.search(file.read(MAX_FILE_BYTES)))
    except OSError:
        return False
