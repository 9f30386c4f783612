"""Imported once by the fork server, so that no gateway process pays for imports. It starts no thread or socket."""

import gc
from importlib import import_module

_MODULES = (
    "chaos.child",
    "nodgate_bot.gateway",
    "nodgate_bot.reloading.reloader",
    "nodgate_bot.reloading.watching",
    "sqlalchemy.dialects.postgresql.asyncpg",
    "sqlalchemy.dialects.sqlite.aiosqlite",
    "aiosqlite",
    "uvloop",
    "asyncpg",
)
for _name in _MODULES:
    import_module(_name)
gc.freeze()
