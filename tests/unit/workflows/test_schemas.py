"""The schemas that editors are given, and the words for a value that does not fit a schema."""

import json

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_engine.messages import Message
from nodgate_engine.workflow import schemas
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


@pytest.mark.parametrize(
    ("field", "value", "english"),
    [
        ({"type": "integer"}, "x", "'x' is not a whole number"),
        ({"type": ["string", "array"]}, 1, "1 is not text or a list"),
        ({"enum": ["a", "b"]}, "c", "'c' is not one of ['a', 'b']"),
        ({"const": "a"}, "hidden", "'a' was expected"),
        ({"minimum": 1}, 0, "0 is less than the minimum of 1"),
        ({"maximum": 1}, 2, "2 is greater than the maximum of 1"),
        ({"exclusiveMinimum": 1}, 1, "1 is less than or equal to the minimum of 1"),
        ({"exclusiveMaximum": 1}, 1, "1 is greater than or equal to the maximum of 1"),
        ({"multipleOf": 5}, 7, "7 is not a multiple of 5"),
        ({"minLength": 2}, "a", "must have at least 2 characters"),
        ({"maxLength": 2}, "abc", "must have at most 2 characters"),
        ({"minItems": 2}, [], "must have at least 2 items"),
        ({"maxItems": 2}, [1, 2, 3], "must have at most 2 items"),
        ({"minProperties": 2}, {}, "must have at least 2 fields"),
        ({"maxProperties": 0}, {"a": 1}, "must have at most 0 fields"),
        ({"uniqueItems": True}, [1, 1], "has an item more than once"),
        ({"pattern": "^a"}, "b", "'b' does not match '^a'"),
        ({"pattern": "^a"}, "b" * 999, f"'{'b' * 99}… does not match '^a'"),
        ({"format": "date"}, "soon", "is not a valid date; write it like 2030-01-31"),
        ({"required": ["a", "b"]}, {"a": 1}, "'b' is a required property"),
        ({"additionalProperties": False}, {"a": 1}, "these fields are not allowed: ['a']"),
        ({"additionalProperties": {"type": "string"}}, {"a": 1}, "1 is not text"),
        ({"anyOf": [{"type": "string"}]}, 1, "1 fits none of the allowed forms"),
        ({"oneOf": [{}, {}]}, 1, "1 does not fit exactly one of the allowed forms"),
        ({"not": {}}, 1, "1 is not allowed"),
    ],
)
def test_a_common_keyword_is_refused_in_words_that_can_be_translated(field, value, english):
    problem = schemas.problems({"properties": {"it": field}}, {"it": value})["it"]

    assert problem == english
    assert isinstance(problem, Message)


def test_a_list_of_problems_keeps_each_of_them_translatable():
    def templates(sentence):
        inner = [each for each in sentence.values.values() if isinstance(each, Message)]
        return [sentence.template, *(template for each in inner for template in templates(each))]

    names = [f"field{n}" for n in range(3000)]
    sentence = schemas.describe(schemas.problems({"required": names}, {}))

    assert sentence == "; ".join(f"`{name}`: is required" for name in names)
    assert templates(sentence).count("is required") == len(names)
