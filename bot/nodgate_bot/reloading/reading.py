"""Works out what the files, as they are now, would put in force."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from nodgate_bot.config import Config, leftovers, load_config
from nodgate_bot.config.loading import surroundings
from nodgate_bot.config.variables import secret_files
from nodgate_bot.reloading import digests, fragments, removals
from nodgate_engine.workflow import signed_list
from nodgate_engine.workflow.catalog import Workflow, files_in, reload_folder
from nodgate_engine.workflow.document import BadFile, Document, Fault, read_text

# Any section that is not named here, a future one included, waits for a restart.
LIVE_SECTIONS = ("workflows", *digests.JUDGING)

Stamps = dict[Path, tuple[int, ...] | None]


@dataclass(frozen=True)
class Reading:
    config: Config
    workflows: Mapping[str, Workflow]
    written: Config | None
    """All that the file says, or None if it was refused."""
    faults: tuple[Fault, ...] = ()


def read(path: Path, config: Config, workflows: Mapping[str, Workflow], known: Collection[str]) -> Reading:
    """`config` and `workflows` are those in force, and `known` the names in all configurations so far."""
    try:
        written = load_config(path, known=known)
        config = _with_live_sections(config, written, path, known)
    except BadFile as bad:
        with suppress(BadFile):
            config = removals.apply(config, fragments.read(path))
        return Reading(config, _workflows(config, workflows), None, tuple(bad.faults))
    return Reading(config, _workflows(config, workflows), written)


def differing(one: Config, other: Config) -> list[str]:
    return [name for name in Config.model_fields if name != "folder" and getattr(one, name) != getattr(other, name)]


def stamps(path: Path, config: Config) -> Stamps:
    """Differs after any write, rename or swap of a link, as `stat` follows links."""
    watched = (path, path.with_name(".env"), config.workflows, *files_in(config.workflows))
    found = {each: _stamp(each) for each in (*watched, config.workflows / signed_list.FILE_NAME)}
    return found | {each: _stamp(each) for each in _secret_files(path, found[path], found[path.with_name(".env")])}


@lru_cache(maxsize=1)
def _secret_files(path: Path, *stamps: tuple[int, ...] | None) -> tuple[Path, ...]:
    """The stamps are here so that the files which name these are read only when they change."""
    return secret_files(path)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    # A folder's times move with every file in it, and the database may be one.
    times = () if path.is_dir() else (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    return (found.st_dev, found.st_ino, found.st_mode, *times)


def _workflows(config: Config, before: Mapping[str, Workflow]) -> dict[str, Workflow]:
    return reload_folder(config.workflows, surroundings(config), before)


def _with_live_sections(config: Config, written: Config, path: Path, known: Collection[str]) -> Config:
    merged = config.model_copy(update={name: getattr(written, name) for name in (*LIVE_SECTIONS, "folder")})
    vars(merged).pop("rules", None)  # cached from the old sections
    # The file is sound as a whole, so a fault here leans on a section that is not in force yet.
    if problems := leftovers.other_problems(merged, known):
        document = Document(read_text(path), str(path))
        raise BadFile(document.fault(at, f"restart to apply this edit; until then, {text}") for at, text in problems)
    return merged
