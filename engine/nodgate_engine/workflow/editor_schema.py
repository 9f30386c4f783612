"""The JSON Schema of a workflow file, for editors. `nodgate check` finds what a schema cannot."""

from typing import Any

from pydantic import AliasChoices, BaseModel
from pydantic.json_schema import models_json_schema

from nodgate_engine.values import dump_json, parse_json
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import STEP_TYPES
from nodgate_engine.workflow.steps.slack import ChannelsMessage

_MARK = "<step>"


def workflow_schema() -> dict[str, Any]:
    steps = list(dict.fromkeys(STEP_TYPES.values()))
    models: list[type[BaseModel]] = [Definition, *steps]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    for model in steps:
        properties = definitions[model.__name__]["properties"]
        properties["type"] = {"enum": [name for name, each in STEP_TYPES.items() if each is model]}
        if not model.has_steps:
            properties["foreach"] = {"type": ["string", "array"]}
    _allow_other_spellings(definitions[ChannelsMessage.__name__], ChannelsMessage)
    definitions["Step"] = {
        "type": "object",
        "required": ["name", "type"],
        "properties": {"type": {"enum": sorted(STEP_TYPES)}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}}, "then": {"$ref": f"#/$defs/{model.__name__}"}}
            for name, model in sorted(STEP_TYPES.items())
        ],
    }
    root = definitions.pop("Definition")
    schema: dict[str, Any] = parse_json(dump_json(_linked(root | {"$defs": definitions})))
    return schema


def _allow_other_spellings(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Pydantic describes only the first spelling of a required key."""
    for field in model.model_fields.values():
        if isinstance(field.validation_alias, AliasChoices):
            names = field.validation_alias.choices
            schema["properties"] |= dict.fromkeys(names, schema["properties"][names[0]])
            schema["required"].remove(names[0])
            schema["oneOf"] = [{"required": [name]} for name in names]


def _linked(node: Any) -> Any:
    """Steps are told apart by our own code, so pydantic knows only a mark for them."""
    if isinstance(node, list):
        return [_linked(item) for item in node]
    if not isinstance(node, dict):
        return node
    return (
        {"$ref": "#/$defs/Step"} if node.get("const") == _MARK else {key: _linked(item) for key, item in node.items()}
    )
