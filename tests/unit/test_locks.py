"""The locks in requirements/ still fit pyproject.toml, and each other."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import ROOT

FILE = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
CORE, EXTRAS = FILE["project"]["dependencies"], FILE["project"]["optional-dependencies"]
GROUPS = FILE["dependency-groups"]
WANTED = {
    "runtime": [*CORE, *EXTRAS["postgres"], *EXTRAS["otel"]],
    "build": [*FILE["build-system"]["requires"], *GROUPS["build"]],
    "dev": [*CORE, *(each for group in (*EXTRAS.values(), *GROUPS.values()) for each in group)],
}


def entries(lock):
    text = (ROOT / "requirements" / f"{lock}.txt").read_text(encoding="utf-8").replace("\\\n", "")
    return [line for line in text.splitlines() if not line.startswith("#")]


def pins(lock):
    return {tuple(line.split()[0].split("==")) for line in entries(lock)}


@pytest.mark.parametrize("lock", WANTED)
def test_the_lock_satisfies_pyproject(lock):
    locked, unmet = pins(lock), []
    for wanted in map(Requirement, WANTED[lock]):
        versions = [version for name, version in locked if name == canonicalize_name(wanted.name)]
        if wanted.name != "nodgate" and not any(wanted.specifier.contains(each, True) for each in versions):
            unmet.append(str(wanted))

    assert unmet == [], "run `make lock`"
    assert locked <= pins("dev"), "what ships is not what is tested; run `make lock`"


@pytest.mark.parametrize("lock", WANTED)
def test_the_lock_holds_only_versions_with_hashes_and_no_address(lock):
    pinned = re.compile(r"[\w.-]+==[\w.!]+( ; [^/:]+?)?( +--hash=sha256:[0-9a-f]{64})+")

    assert [line[:80] for line in entries(lock) if not pinned.fullmatch(line)] == []
