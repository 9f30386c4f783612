"""A workflow's inputs as the fields of a form. Files are apart, as only the console can take one."""

from nodgate_bot.platforms.forms import ABSENT, Field, Shape
from nodgate_engine.workflow import file_inputs
from nodgate_engine.workflow.schemas import Schema


def input_fields(schema: Schema) -> list[Field]:
    """Each field starts with its default."""
    whole = Shape.of(schema, schema)
    return [
        Field(name, shape, whole.requires(name), shape.schema.get("default", ABSENT))
        for name, shape in whole.properties.items()
    ]


def file_fields(schema: Schema) -> list[Field]:
    names = file_inputs.names(schema)
    return [field for field in input_fields(schema) if field.name in names]


def without_files(schema: Schema) -> Schema:
    names = file_inputs.names(schema)
    return schema | {
        "properties": {name: field for name, field in schema.get("properties", {}).items() if name not in names},
        "required": [name for name in schema.get("required", ()) if name not in names],
    }
