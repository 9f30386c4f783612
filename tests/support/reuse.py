"""What a gateway works out once in its life, and that the suite would work out again for each gateway.

No state is kept. Every statement still runs, on a new database, in the gateway's own transaction.
"""

import copy

from sqlalchemy import Engine, event
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.util import LRUCache

from nodgate_engine.workflow.document import Document


def compiled_statements():
    """SQLAlchemy and store/prepared.py both file them under the dialect object, which each engine makes anew."""
    for dialect in (PGDialect_asyncpg, SQLiteDialect_pysqlite):
        dialect.__eq__ = lambda self, other: type(self) is type(other)
        dialect.__hash__ = lambda self: hash(type(self))
    shared = LRUCache(2000)
    event.listen(Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=shared))


def parsed_yaml():
    """A short text that was read without a fault is not scanned again. What it says is still checked each time."""
    parse, known = Document.__init__, LRUCache(64)

    def remembering(self, source, file):
        if len(source) > 10_000:
            return parse(self, source, file)
        if (parsed := known.get(source)) is None:
            parse(self, source, file)
            parsed = known[source] = dict(vars(self))
        vars(self).update(parsed, file=file, data=copy.deepcopy(parsed["data"]))
        return None

    Document.__init__ = remembering
