"""The files in deploy/ fit the product. No container engine or service manager runs them here."""

import re

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.config.loading import load_config, surroundings
from nodgate_engine.jobs import worker
from nodgate_engine.workflow.catalog import load_folder
from tests.support.paths import ROOT

DEPLOY = ROOT / "deploy"


def test_the_compose_files_secrets_fill_in_its_configuration(tmp_path):
    replica = YAML(typ="safe").load(DEPLOY / "compose.yml")["services"]["gateway-2"]
    for name in replica["secrets"]:
        (tmp_path / name).write_text(f"made-up-{name}\n")
    environment = {name: path.replace("/run/secrets", str(tmp_path)) for name, path in replica["environment"].items()}

    config = load_config(DEPLOY / "config/nodgate.yml", environment)

    assert config.database.get_secret_value() == "postgresql://nodgate:made-up-database-password@postgres/nodgate"
    assert not load_folder(config.workflows, surroundings(config))["hello"].errors


def test_the_compose_files_configuration_passes_a_strict_check():
    result = CliRunner().invoke(app, ["check", "--strict", "--config", str(DEPLOY / "config/nodgate.yml")])

    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("file", "setting"), [("nodgate.service", r"TimeoutStopSec=(\d+)min"), ("compose.yml", r"grace_period: (\d+)m")]
)
def test_the_time_to_stop_allows_for_a_write_of_ten_minutes(file, setting):
    minutes = int(re.search(setting, (DEPLOY / file).read_text())[1])
    assert minutes * 60 > 600 + 3 * worker._DRAIN


def test_the_unit_finds_each_credential_without_the_specifier_that_older_systemd_lacks():
    unit = (DEPLOY / "nodgate.service").read_text()
    loaded = re.findall(r"^LoadCredential=([\w-]+):", unit, re.MULTILINE)
    assert re.findall(r"_FILE=/run/credentials/%n/(.+)", unit) == loaded != []
    assert "%d" not in unit
