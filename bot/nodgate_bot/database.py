"""Where the file is kept by which a gateway notices that its database is an older copy."""

import os
import re
from pathlib import Path

from nodgate_bot.config import Config
from nodgate_bot.config.loading import sqlite_file
from nodgate_engine.store.marker import Marker
from nodgate_engine.values import sha256


def marker_of(config: Config) -> Marker:
    if file := sqlite_file(config):
        # Beside the file, it goes by the name alone, so that the folder can be moved.
        return Marker(config.marker_folder or file.parent, _digest(str(file) if config.marker_folder else file.name))
    state_folder = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]  # systemd sets it
    address = re.sub(r"^.*@|password=[^&]*", "", config.database.get_secret_value())
    return Marker(config.marker_folder or Path(state_folder or config.folder), _digest(address))


def _digest(name: str) -> str:
    return sha256(name)[:16]
