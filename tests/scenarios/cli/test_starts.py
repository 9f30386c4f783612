"""`check` and `hook` start quickly, because of what they leave unloaded."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from nodgate_bot import cli
from nodgate_bot.cli import hook_settings, hook_usage
from tests.support.paths import ROOT

OF_A_GATEWAY = {"aiohttp", "alembic", "argon2", "cryptography", "jinja2", "slack_sdk", "sqlalchemy", "structlog"}
VARIABLES = ("NODGATE_URL", "NODGATE_KEY", "NODGATE_HOOK_STATE")


def loaded_by(*arguments, given=""):
    """The modules, and what the command printed among them."""
    command = (sys.executable, "-X", "importtime", "-m", "nodgate_bot", *arguments)
    printed = subprocess.run(command, input=given, capture_output=True, text=True, check=False).stderr
    return {line.rpartition("|")[2].strip() for line in printed.splitlines()}, printed


def test_checking_a_file_loads_no_heavy_package_that_it_does_not_use():
    loaded, printed = loaded_by("check", ROOT / "bot/nodgate_bot/starter/templates/hello.yaml")

    assert "1 checked: 0 error(s)" in printed
    assert not loaded & (OF_A_GATEWAY | {"markdown_it", "rich", "yaml", "nodgate", "nodgate_bot.config"})


def test_the_hook_loads_no_heavy_package(tmp_path):
    call = {"session_id": "s", "tool_use_id": "t", "tool_name": "Bash", "tool_input": {"command": "ls"}}
    event = json.dumps(call | {"hook_event_name": "PreToolUse", "cwd": str(tmp_path)})

    loaded, printed = loaded_by("hook", "--state", tmp_path, "--url", "unusable", "--key", "k", given=event)

    assert "the gateway's address is not usable" in printed
    assert not loaded & (OF_A_GATEWAY | {"asyncio", "pydantic", "regex", "rich", "typer", "nodgate_engine"})


@pytest.fixture
def read_by_typer(monkeypatch):
    found = []
    monkeypatch.setattr(hook_usage, "answer_and_exit", found.append)

    def read(arguments):
        result = CliRunner().invoke(cli.app, ["hook", *arguments])
        assert result.exit_code == 0, result.output
        return found.pop()

    return read


@pytest.mark.parametrize("variable", ["", "from the environment"])
@pytest.mark.parametrize(
    "line",
    [
        "",
        "--wait 570 --editable command --editable=a=b --secret 口令 --output *.log --on-behalf-of ann --policy p",
        "--wait 1 --wait=86400 --report-within 060 --patience 5 --state ~/a --url http://a --key k --key l",
    ],
)
def test_the_hook_reads_usual_options_as_typer_does(read_by_typer, monkeypatch, line, variable):
    for name in VARIABLES:
        monkeypatch.setenv(name, variable and f"{name} {variable}")

    assert hook_settings.read(line.split()) == read_by_typer(line.split())


@pytest.mark.parametrize(
    "line",
    ["--help", "extra", "--wai 5", "--wait", "--wait 0", "--wait 86401", "--wait ²", "--wait 1.5", "--policy --help"],
)
def test_the_hook_leaves_any_other_options_to_typer(line):
    assert hook_settings.read(line.split()) is None
