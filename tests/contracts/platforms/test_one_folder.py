"""A platform is one folder: the rest of the code does not name it, and commands do not pay for its heavy parts."""

import re
import subprocess
import sys

import pytest

from nodgate_bot.connectors.formats import all_formats
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_engine.people import Address
from tests.support.paths import ROOT

NAMES = re.compile(r"slack|wecom|wxwork|weixin|企业微信|WW_verify|feishu|飞书|larksuite|x-lark", re.IGNORECASE)
MAY_NAME_THEM = (
    "bot/nodgate_bot/platforms/slack/",
    "bot/nodgate_bot/platforms/wecom/",
    "bot/nodgate_bot/platforms/feishu/",
    "bot/nodgate_bot/platforms/registry.py",
    "bot/nodgate_bot/sandbox/",
    "bot/nodgate_bot/locales/",
    "engine/nodgate_engine/workflow/steps/slack.py",  # Elastic's step types
)
STEP_TYPES_MODULE = re.compile(r"^from nodgate_engine\.workflow\.steps\.slack import ")


def source_files():
    paths = (path for top in ("bot", "engine") for path in (ROOT / top).rglob("*"))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def modules_loaded_by(*arguments):
    command = (sys.executable, "-X", "importtime", "-m", "nodgate_bot", *arguments)
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in printed.splitlines() if line.startswith("import time:")}


def test_no_other_file_names_a_platform():
    found = []
    for path in source_files():
        name = path.relative_to(ROOT).as_posix()
        if name.startswith(MAY_NAME_THEM):
            continue
        lines = [name, *path.read_text(encoding="utf-8", errors="replace").splitlines()]
        for number, line in enumerate(lines):
            if NAMES.search(STEP_TYPES_MODULE.sub("", line)):
                found.append(f"{name}:{number}: {line.strip()}")

    assert found == []


async def test_checking_a_configuration_loads_only_the_platforms_settings(lite):
    loaded = modules_loaded_by("check", "--config", lite.write_config())

    parts = {name for name in loaded if re.match(rf"nodgate_bot\.platforms\.({'|'.join(PLATFORMS)})\.", name)}
    assert parts == {f"nodgate_bot.platforms.{name}.settings" for name in PLATFORMS}
    assert not loaded & {"aiohttp", "jinja2", "slack_sdk", "slack_bolt"}


def test_checking_a_file_loads_nothing_that_runs_a_workflow():
    loaded = modules_loaded_by("check", ROOT / "bot/nodgate_bot/starter/templates/hello.yaml")

    assert {name for name in loaded if name.startswith(("nodgate_engine.runs", "nodgate_engine.operations"))} == set()


@pytest.mark.parametrize("command", ["exec --help", "--help"])
def test_a_command_that_reads_no_configuration_loads_no_platform(command):
    assert "nodgate_bot.platforms.registry" not in modules_loaded_by(*command.split())


@pytest.mark.parametrize("spec", PLATFORMS.values(), ids=PLATFORMS)
def test_a_specs_addresses_are_its_own(spec):
    assert {Address.of(form.example).platform for form in (*spec.approvers, *spec.places)} == {spec.name}


@pytest.mark.parametrize("spec", PLATFORMS.values(), ids=PLATFORMS)
def test_a_specs_webhook_type_has_a_chat_format(spec):
    assert spec.webhook_type is None or all_formats()[spec.webhook_type].is_chat
