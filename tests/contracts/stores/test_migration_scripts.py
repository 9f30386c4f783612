"""`migrate` takes the revisions from file names, so that it loads Alembic only when there is work for it."""

from pathlib import Path

from alembic.script import ScriptDirectory

from nodgate_engine import store


def test_scripts_are_named_after_their_revisions_and_sort_in_the_order_that_they_run():
    folder = Path(store.__file__).with_name("migrations")
    newest_first = [script.revision for script in ScriptDirectory(folder).walk_revisions()]
    named = [path.name.partition("_")[0] for path in folder.glob("versions/[0-9]*.py")]

    assert sorted(named, reverse=True) == newest_first
