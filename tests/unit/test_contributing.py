"""CONTRIBUTING.md points at code that is there."""

import ast
import re

import pytest

from tests.support.paths import ROOT

PAGE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
STEPS = re.findall(r"^\| \d+ \|.*\| `(\S+)` \| (.*) \|$", PAGE, re.MULTILINE)


def defined_in(path):
    for node in ast.parse((ROOT / path).read_text(encoding="utf-8")).body:
        if hasattr(node, "name"):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{each.name}" for each in node.body if hasattr(each, "name"))


@pytest.mark.parametrize(("path", "names"), STEPS)
def test_each_step_of_a_tap_starts_where_the_page_says(path, names):
    assert set(re.findall(r"`(.+?)`", names)) <= set(defined_in(path))


def test_every_path_exists():
    paths = re.findall(r"`((?:bot|engine|tests|schemas)/\S*)`", PAGE)
    folder = ""
    for indent, names in re.findall(r"^( *)((?:\w[\w./]*  )+)", PAGE.split("```")[1], re.MULTILINE):
        folder = folder if indent else names.strip()
        paths += [folder + name for name in names.split()] if indent else [folder]

    assert len(STEPS) > 5
    assert "engine/nodgate_engine/approvals/" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
