"""Reading the configuration file."""

import re
from pathlib import Path

import pytest

from nodgate_bot.config import Config, load_config
from nodgate_bot.config.loading import ensure_signing_secrets
from nodgate_bot.console.auth.login import credentials
from nodgate_bot.reload.files import sections
from nodgate_engine.workflow.document import BadFile
from tests.support.paths import DATA, ROOT

SAMPLE = DATA / "nodgate.yml"
SECRET = "hunter2hunter2"
LEAST = 'policies: {default: {approvers: ["slack:U0ANN"]}}\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "nodgate.yml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "nodgate.yml", {})

    return load


def test_the_full_sample_loads_with_the_environment_and_paths_from_its_folder():
    environment = {name: f"value-of-{name}" for name in re.findall(r"\$\{(\w+)\}", SAMPLE.read_text(encoding="utf-8"))}
    environment |= {"WECOM_AES_KEY": "a" * 43, "WECOM_WEBHOOK_URL": "http://127.0.0.1/hook", "PAY_TOKEN": "${X}: #"}
    config = load_config(SAMPLE, environment)
    assert config.connectors["payments"].headers["Authorization"].get_secret_value() == "Bearer ${X}: #"
    assert config.workflows == SAMPLE.resolve().parent / "workflows"
    assert config.database.get_secret_value() == f"sqlite:///{SAMPLE.resolve().parent / 'nodgate.db'}"
    assert "value-of" not in repr(config)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("sever: {}", "did you mean `server`"),
        ("server: {port: 70000}", "less than or equal to 65535"),
        ("server: {host: a..b}", "such as 127.0.0.1"),
        ("timezone: America", "such as Asia/Shanghai"),
        ("allowed_hosts: a.example", "write a list"),
        ("allowed_hosts: ['https://a.example']", "write a host name"),
        ("external_resume: false", "write a map"),
        ("external_resume: {token_ttl: 60}", "such as 30s"),
        ("slack: {bot_token: SECRET}", "or `signing_secret` for callbacks"),
        ("signing_keys: ['${UNSET}']", "UNSET is not set; export it"),
        ("signing_keys: ['${KEY:-SECRET}']", "there are no defaults"),
        ("signing_keys: ['SECRET ']", "no space around it"),
        ("signing_keys: [*SECRET]", "quotes"),
        ("signing_keys: [!SECRET ]", "quotes"),
        ("signing_keys: [!SECRET!x ]", "quotes"),
        ("signing_keys: [!!int SECRET]", "quotes"),
        ("slack: {bot_token: SECRET, bot_token: SECRET}", "duplicate key"),
        ("database: mysql://u:SECRET@host/db", "postgresql://"),
        ("database: postgresql://u:SECRET/x@host/db", "percent-encoded"),
        ("database: postgresql://u:[SECRET@host/db", "percent-encoded"),
        ("database: 'sqlite:///:memory:'", "sqlite:///nodgate.db"),
        ("people: {ann: {wecom: 007}}", "in quotes"),
        ("people: {ann: {wecom: Ann}, bob: {wecom: ann}}", "already belongs to `ann`"),
        ("api_keys: {a: {key: SECRET, scopes: [run]}, b: {key: SECRET, scopes: [run]}}", "give each its own"),
        ("api_keys: {a: {key: SECRET, scopes: [run], person: zoe}}", "add them under `people`"),
        ("connectors: {a: {url: host/SECRET}}", "write a whole address"),
        ("connectors: {a: {url: 'http://h', headers: {X Key: SECRET}}}", "no space"),
        ("connectors: {a: {url: 'http://h', requires_policy: defualt}}", "did you mean `default`"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_fix_and_no_secret(load, text, says):
    with pytest.raises(BadFile) as caught:
        load(LEAST + text.replace("SECRET", SECRET))
    (fault,) = caught.value.faults
    assert (Path(fault.file).name, fault.line) == ("nodgate.yml", 2)
    assert says in fault.message
    assert SECRET not in fault.message


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ("approvers: []", "nobody could approve"),
        ("approvers: [anne]", "did you mean `ann`"),
        ("approvers: [ann, 'slack:U0ANN'], quorum: 2", "can never be met"),
        ("approvers: [ann], notify: ['slack:C0OPS']", "needs a `slack` section"),
    ],
)
def test_a_policy_that_could_not_work_is_refused(load, policy, says):
    with pytest.raises(BadFile, match=f":3: .*{says}"):
        load(f"people: {{ann: {{slack: U0ANN}}}}\npolicies:\n  default: {{{policy}}}")


def test_kibanas_spelling_turns_external_resume_off_and_cannot_be_overruled_silently(load):
    off = LEAST + "hitlExternalResume: {enabled: false}\n"
    assert not load(off).rules.external_resume
    with pytest.raises(BadFile, match="hitlExternalResume"):
        load(off + "external_resume: {enabled: true}")


def test_a_file_saved_on_windows_in_chinese_loads_and_another_encoding_is_named(load):
    text = (LEAST + "people:\n  李娜: {wecom: LiNa}  # 财务\n").replace("\n", "\r\n")
    assert load(text, "utf-8-sig").people["李娜"].wecom == ("LiNa",)
    with pytest.raises(BadFile, match=":3: the file is not UTF-8"):
        load(text, "gbk")


def test_a_signing_key_is_generated_once_beside_the_database_for_the_owner_alone(load, tmp_path):
    config = load(LEAST + "database: sqlite:///data/nodgate.db")
    assert ensure_signing_secrets(config) == ensure_signing_secrets(config)
    (file,) = (tmp_path / "data").iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == ("nodgate.key", 0o600)


def test_the_reference_names_every_key():
    schema, reference = (
        Config.model_json_schema(),
        (ROOT / "docs/reference/configuration.md").read_text(encoding="utf-8"),
    )
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    assert {key for key in keys if not re.search(rf"[`.]{key}[`.\[]", reference)} == set()


BOTH_PLATFORMS = """
slack: {bot_token: xoxb-1, app_token: x}
wecom: {corp_id: c, agent_id: 1, secret: s, robot: {bot_id: b, secret: s}}
console:
  wecom_login: {qr_url: "https://x.example/"}
  oidc:
    s: {issuer: "https://slack.com", client_id: "1"}
    t: {issuer: "https://a.example", client_id: "1", slack: true}
    u: {issuer: "https://a.example", client_id: "1"}
people: {ann: {slack: U0ANN, wecom: [Ann, A2]}}
policies: {default: {approvers: [ann]}}
connectors: {h: {type: slack-webhook, url: "https://x.example/a"}}
"""


def test_the_digests_of_sections_with_platforms_keys_are_stable(load):
    """Replicas of two releases compare them during a rolling upgrade."""
    expected = {"people": "60dd109a34aa5da6", "console": "98621684d9323ca5", "connectors": "e86a4dbc9a952ff1"}

    digests = sections(load(BOTH_PLATFORMS), {})

    assert {name: digests[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("method", "account", "released"),
    [
        ("wecom", "wecom:Ann", "f230d4427a46488bb3d39ecd24fbd41718370806a9e19e5b2d9002fdf3d1833e"),
        ("oidc:s", "slack:U0ANN", "89a3802ccc91178753fe8563502e903858411cf1f15e32d0425812630b364c22"),
        ("oidc:t", "slack:U0ANN", "f4d58583b1dfaeb7b5140ccd656634c650294d654388dc95fc888402f1a58349"),
        ("oidc:u", None, "68622ac8aff7a957ee6d66643321a42423c40934f86aeb8c2833783f971d863b"),
    ],
)
def test_a_session_that_a_release_stored_still_holds(load, method, account, released):
    assert credentials(load(BOTH_PLATFORMS), "ann", method, account) == released
