"""Loads a file in the light of the ones before it, whose names the database remembers."""

from contextlib import suppress
from pathlib import Path

from nodgate_bot.config import Config, leftovers, load_config
from nodgate_engine.errors import NotFound, Unavailable
from nodgate_engine.store import Tx, read_once, switches
from nodgate_engine.values import dump_json, parse_json
from nodgate_engine.workflow.document import BadFile

_NAMES = "config:names"


def known_names(tx: Tx) -> set[str]:
    return set(parse_json(switches.get(tx, _NAMES) or "[]"))


def remember(tx: Tx, config: Config) -> set[str]:
    """Returns all that is known."""
    tx.lock_name(_NAMES)
    if new := leftovers.names(config) - (known := known_names(tx)):
        switches.put(tx, _NAMES, dump_json(sorted(known | new)))
    return known | new


async def load_at_start(path: Path) -> Config:
    """As `load_config`, but an entry may name something that was once in force and has been removed."""
    with suppress(BadFile):
        return load_config(path)
    known: set[str] = set()
    # Where the database cannot say, the file's faults stand, and are what the admin hears of.
    with suppress(BadFile, NotFound, Unavailable):
        database = load_config(path, known=leftovers.EVERY_NAME).database
        known = await read_once(database.get_secret_value(), known_names)
    return load_config(path, known=known)
