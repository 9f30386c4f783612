"""Brings a database up to this release's schema, inside the caller's transaction."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from nodgate_engine.errors import Conflict, NotFound


def migrate(connection: Connection, *, create: bool = True) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is None and not create:
        raise NotFound("this database has no nodgate tables; check `database`, or run `nodgate serve` first")
    if current is not None and current not in known:
        raise Conflict(f"a newer nodgate wrote this database (schema {current}); upgrade nodgate to open it")
    if current != known[0]:
        command.upgrade(config, "head")
