"""Brings a database up to this release's schema, inside the caller's transaction."""

from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, insert, inspect, text

from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.store import tables
from nodgate_engine.store.transaction import GENESIS

_SCRIPTS = Path(__file__).with_name("migrations")

IfOlder = Literal["upgrade", "refuse", "leave"]
"""What to do with an earlier release's database. Upgrading it locks that release out, though it may be running."""


class Outdated(Conflict):
    """The database has an earlier release's schema."""


def migrate(connection: Connection, *, create: bool = True, if_older: IfOlder = "upgrade") -> None:
    """Create the tables in an empty database, or upgrade an older one. A newer release's database is refused."""
    # Each script's name begins with its revision, so a start with nothing to migrate need not load Alembic.
    known = sorted(script.name.partition("_")[0] for script in _SCRIPTS.glob("versions/[0-9]*.py"))
    current = schema_of(connection)
    if current is None and not create:
        raise NotFound("this database has no nodgate tables; check `database`, or run `nodgate serve` first")
    if current is not None and current not in known:
        raise Conflict(f"a newer nodgate wrote this database (schema {current}); upgrade nodgate to open it")
    if current is None:
        _create(connection, known[-1])
    elif current != known[-1] and if_older == "upgrade":
        _upgrade(connection)
    elif current != known[-1] and if_older == "refuse":
        raise Outdated(
            f"an earlier nodgate wrote this database (schema {current}); use that release's command,"
            " or take a backup and start this release's `nodgate serve`, which upgrades it"
        )


def schema_of(connection: Connection) -> str | None:
    """The database's revision, or None if it has no tables of ours."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def create_as(connection: Connection, revision: str) -> None:
    """Give an empty database the tables of that schema."""
    _upgrade(connection, revision)


def _create(connection: Connection, revision: str) -> None:
    """Make an empty database's tables without Alembic, which is slow to load. A test holds the two ways equal."""
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(insert(tables.audit_head).values(id=1, seq=0, hash=GENESIS))
    columns = "version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)"
    connection.execute(text(f"CREATE TABLE IF NOT EXISTS alembic_version ({columns})"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": revision})


def _upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    command.upgrade(config, revision)
