"""YAML and JSON Schema, as the configuration and workflows both use them."""

import pytest

from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.document import BadFile, Document, read_text

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))


@pytest.mark.parametrize(
    ("source", "says"),
    [
        pytest.param(ALIAS_BOMB, "100,000 values", id="alias bomb"),
        pytest.param(ALIAS_CHAIN, "64 levels", id="alias chain"),
        pytest.param("a: " + "[" * 64 + "]" * 64, "64 levels", id="just too deep"),
        pytest.param("a: " + "[" * 500, "64 levels", id="far too deep"),
        ("a: &a [*a]", "64 levels"),
        ("", "must hold a map"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a: 1\nb：2\nc: 3", "full-width colon"),
        ("%YAML 1.3\n---\na: 1", "version"),
        ('a: "\\UFFFFFFFF"', "escape"),
    ],
)
def test_a_document_that_cannot_be_read_is_refused_with_the_cause(source, says):
    with pytest.raises(BadFile, match=says):
        Document(source, "file")


@pytest.mark.parametrize(
    "value",
    ["!!bool maybe", "!!set {x}", "!!omap [a: 1, a: 2]", "!!int ''", ".inf", '"\\ud800"', "\x07", "{{ x }}", "[1}"],
)
def test_a_value_that_json_cannot_hold_is_refused_on_its_line(value):
    with pytest.raises(BadFile, match=r"^file:2: "):
        Document(f"a: 1\nb: {value}", "file")


@pytest.mark.filterwarnings("error")
def test_plain_words_stay_text_and_anchors_merge():
    data = Document("a: &a [no, 2026-01-02, =, <<]\nb: &a {x: 1}\nc: {<<: *a, y: 2}", "file").data
    assert (data["a"], data["c"]) == (["no", "2026-01-02", "=", "<<"], {"x": 1, "y": 2})


def test_a_file_over_the_limit_is_not_read(tmp_path):
    (tmp_path / "big").write_text("#" * (1024 * 1024 + 1))
    with pytest.raises(BadFile, match="1 MiB"):
        read_text(tmp_path / "big")


@pytest.mark.parametrize(
    "field",
    [
        {"$ref": "http://127.0.0.1/schema"},
        {"$ref": "#/required"},
        {"$ref": "#/minProperties/x"},
        {"pattern": "("},
        {"pattern": "a{99999999999}"},
        {"type": "text"},
    ],
)
def test_a_schema_that_could_not_check_a_value_is_refused_when_loaded(field):
    with pytest.raises(ValueError, match=r"(?i)schema"):
        schemas.checked({"properties": {"a": field}, "required": ["a"], "minProperties": 1})


@pytest.mark.parametrize("field", [{"$ref": "#/properties/a"}, {"$id": "urn:other", "$ref": "#/$defs/b"}])
def test_a_reference_that_leads_nowhere_refuses_the_value(field):
    schema = schemas.checked({"properties": {"a": field}, "$defs": {"b": {}}})
    assert "fix its `$ref`" in schemas.describe(schemas.problems(schema, {"a": 1}))
