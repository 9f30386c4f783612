"""A program that follows a released manual keeps working."""

import re

import pytest

from tests.support.paths import ROOT
from tests.upgrades.surface import Manual, exit_codes, in_code, promised


def test_every_promised_name_exists():
    assert sorted(promised() - in_code()) == [], "programs written against a release use these"


def test_the_manual_shows_every_promised_name():
    manual = Manual()

    assert sorted(name for name in promised() if not manual.shows(name)) == []


def test_a_name_counts_as_shown_only_if_all_of_it_is_written_as_code(tmp_path):
    (tmp_path / "README.md").write_text("Set `server.port`, and the host too.")
    manual = Manual(tmp_path)

    assert manual.shows("config server.port")
    assert not manual.shows("config server.host")


@pytest.mark.parametrize(("command", "page"), [("run", "docs/reference/commands.md"), ("exec", "docs/guides/shell.md")])
def test_the_manual_lists_the_exit_codes_that_are_kept(command, page):
    text = (ROOT / page).read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([\d, ]+) \||(\d+) \+ N", text, re.MULTILINE)
    listed = {int(code) for row in rows for code in "".join(row).split(",")}

    assert listed | {0, 1, 2} == {0, 1, 2, *exit_codes()[command].values()}
