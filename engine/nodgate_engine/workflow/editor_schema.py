"""The JSON Schema of a workflow file, for editors. `nodgate check` finds what a schema cannot."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from nodgate_engine.values import dump_json, parse_json
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import STEP_TYPES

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


def _linked(node: Any) -> Any:
    """Steps are told apart by our own code, so pydantic knows only a mark for them."""
    if isinstance(node, list):
        return [_linked(item) for item in node]
    if not isinstance(node, dict):
        return node
    return (
        {"$ref": "#/$defs/Step"} if node.get("const") == _MARK else {key: _linked(item) for key, item in node.items()}
    )
