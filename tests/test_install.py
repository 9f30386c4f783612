"""Installed into an empty environment, the package runs its demo away from the source."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.skipif(
    not os.environ.get("NODGATE_TEST_STRICT"), reason="needs the package index; set NODGATE_TEST_STRICT=1"
)

PACKAGED = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "bot", "engine", "client", "examples")
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def demo_after_installing(requirement, folder):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    programs, elsewhere = folder / "env" / "bin", folder / "elsewhere"
    run(*PIP, "--python", programs / "python", "install", "--no-compile", requirement, cwd=folder)
    elsewhere.mkdir()
    output = run(programs / "nodgate", "demo", "--auto", cwd=elsewhere)
    assert list(elsewhere.iterdir()) == []
    return output


def test_from_a_wheel(tmp_path):
    run(*PIP, "wheel", "--no-deps", ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    page = {path.relative_to(ROOT / "bot").as_posix() for path in ROOT.glob("bot/nodgate_bot/sandbox/demo/page/*")}

    with zipfile.ZipFile(wheel) as archive:
        assert page
        assert page <= set(archive.namelist())
    assert "The report arrived exactly once." in demo_after_installing(wheel, tmp_path)


def test_from_a_git_url(tmp_path):
    # A repository of its own, so that the files under test are the working ones and not the last commit's.
    source = tmp_path / "source"
    source.mkdir()
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *arguments, cwd=source)

    assert "The report arrived exactly once." in demo_after_installing(f"git+{source.as_uri()}", tmp_path)
