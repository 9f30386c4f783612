"""The schemas that editors are given."""

import json

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_engine.workflow.document import Document
from tests.support import needs, paths

EXAMPLES = paths.ROOT / "examples"
SAGA = EXAMPLES / "workflows" / "order-fulfilment.yaml"


def published(kind):
    return json.loads((paths.ROOT / "schemas" / f"{kind}.schema.json").read_text(encoding="utf-8"))


def complaints(kind, source):
    errors = Draft202012Validator(published(kind)).iter_errors(Document(source, kind).data)
    return [f"{error.json_path}: {error.message}" for error in causes(errors)]


def causes(errors):
    for error in errors:
        yield from causes(error.context) if error.context else [error]


@pytest.mark.parametrize("kind", ["workflow", "config"])
def test_a_published_schema_is_valid_and_current(kind):
    Draft202012Validator.check_schema(published(kind))
    printed = json.loads(CliRunner().invoke(app, ["schema", kind]).stdout)
    assert published(kind) == printed, f"run: nodgate schema {kind} > schemas/{kind}.schema.json"


def test_the_examples_are_accepted():
    assert complaints("config", (EXAMPLES / "nodgate.yml").read_text(encoding="utf-8")) == []
    for path in SAGA.parent.iterdir():
        assert complaints("workflow", path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("workflow", "gateway/workflows/order-fulfilment.yaml"),
        ("workflow", "gateway/workflows/wecom-report.yaml"),
        ("workflow", "elastic/approval-monitor.yaml"),
        ("workflow", "elastic/url-threat-scan.yaml"),
        ("config", "gateway/nodgate.yml"),
    ],
)
def test_the_samples_are_accepted(kind, name):
    assert complaints(kind, needs.published_sample(name).read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(("key", "accepted"), [("channels", True), ("channelIds", True), ("chanels", False)])
def test_each_spelling_of_a_slack_steps_channels(key, accepted):
    step = f"{{name: post, type: slack_api.postMessage, with: {{text: Hi, {key}: [C1]}}}}"
    assert (complaints("workflow", f"name: T\ntriggers: [{{type: manual}}]\nsteps: [{step}]") == []) == accepted


@pytest.mark.parametrize(
    ("kind", "path", "right", "wrong"),
    [
        ("workflow", SAGA, "description:", "descriptoin:"),
        ("workflow", SAGA, "compensate:", "compensat:"),
        ("workflow", SAGA, "absent-when:", "absent_when:"),
        ("workflow", SAGA.with_name("on-call-escalation.yaml"), "policy:", "polcy:"),
        ("config", EXAMPLES / "nodgate.yml", "api_keys:", "apikeys:"),
        ("config", EXAMPLES / "nodgate.yml", "valid_for:", "valid-for:"),
    ],
)
def test_a_misspelt_key_is_refused(kind, path, right, wrong):
    found = complaints(kind, path.read_text(encoding="utf-8").replace(right, wrong))
    assert f"'{wrong[:-1]}' was unexpected" in "\n".join(found)
