"""Imported once by the fork server, so that no gateway process pays for imports or for parsing YAML."""

import gc
from importlib import import_module
from pathlib import Path

from chaos.guards import replace
from chaos.settings import workflows
from nodgate_engine.workflow import catalog
from nodgate_engine.workflow.document import Document

_MODULES = (
    "chaos.child",
    "nodgate_bot.app",
    "nodgate_bot.reload.reloader",
    "nodgate_bot.platforms.slack.platform",
    "nodgate_bot.platforms.wecom.platform",
    "sqlalchemy.dialects.postgresql.asyncpg",
    "sqlalchemy.dialects.sqlite.aiosqlite",
    "aiosqlite",
    "uvloop",
    "asyncpg",
)
for _name in _MODULES:
    import_module(_name)

_parsed = {source: Document(source, name) for name, source in workflows().items()}
replace(catalog, "Document", lambda source, path: _parsed.get(source) or Document(source, path))
for _source in _parsed:
    catalog.load_text(_source, Path("warm.yaml"), None)  # builds the parsers of templates and conditions
gc.freeze()
