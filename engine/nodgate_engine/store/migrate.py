"""Brings a database up to this release's schema, inside the caller's transaction."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from nodgate_engine.errors import Conflict, NotFound

_SCRIPTS = Path(__file__).with_name("migrations")


def migrate(connection: Connection, *, create: bool = True) -> None:
    # Each script's name begins with its revision, so a start with nothing to migrate need not load Alembic.
    known = sorted(script.name.partition("_")[0] for script in _SCRIPTS.glob("versions/[0-9]*.py"))
    versioned = inspect(connection).has_table("alembic_version")
    current = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else None
    if current is None and not create:
        raise NotFound("this database has no nodgate tables; check `database`, or run `nodgate serve` first")
    if current is not None and current not in known:
        raise Conflict(f"a newer nodgate wrote this database (schema {current}); upgrade nodgate to open it")
    if current != known[-1]:
        _upgrade(connection)


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    command.upgrade(config, "head")
