"""The files in deploy/ fit the product. No container engine or service manager runs them here."""

from ruamel.yaml import YAML

from nodgate_bot.config.loading import load_config, surroundings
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
