"""Loads a file in the light of the ones before it, whose names the database remembers."""

from contextlib import suppress
from pathlib import Path

from nodgate_bot.config import Config, leftovers, load_config
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import NotFound, Unavailable
from nodgate_engine.services.database import open_database
from nodgate_engine.workflow.document import BadFile


async def load_at_start(path: Path) -> Config:
    """As `load_config`, but an entry may name something that was once in force and has been removed."""
    with suppress(BadFile):
        return load_config(path)
    known: set[str] = set()
    # Where the database cannot say, the file's faults stand, and are what the admin hears of.
    with suppress(BadFile, NotFound, Unavailable):
        database = load_config(path, known=leftovers.EVERY_NAME).database
        async with open_database(database.get_secret_value(), create=False, if_older="leave") as opened:
            known = await opened.known_names(GATEWAY)
    return load_config(path, known=known)
