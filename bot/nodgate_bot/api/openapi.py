"""The OpenAPI description, made from the route table."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from nodgate_bot.api import answers
from nodgate_bot.api.routing import Route, Shape
from nodgate_engine.access import scopes_for

_SCHEMAS = "#/components/schemas/{model}"
_SIGNATURE = {"type": "apiKey", "in": "header", "name": "Signature", "description": "An RFC 9421 signature."}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}


class Problem(Shape):
    status_code: int
    error: str
    message: str


def describe(routes: Sequence[Route]) -> dict[str, Any]:
    shapes: list[tuple[type[Shape], JsonSchemaMode]] = [(Problem, "serialization")]
    shapes += [(route.takes, "validation") for route in routes if route.takes]
    shapes += [(route.gives, "serialization") for route in routes if route.gives]
    shapes += [(answers.SignedAnswer, "validation"), (answers.AnswerTaken, "serialization")]
    references, collected = models_json_schema(shapes, ref_template=_SCHEMAS)
    for shape, mode in shapes:
        if mode == "validation":
            collected["$defs"][references[shape, mode]["$ref"].rpartition("/")[2]]["additionalProperties"] = False

    def content(shape: type[Shape] | None, mode: JsonSchemaMode) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[shape, mode]}}} if shape else {}

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        operation: dict[str, Any] = {
            "operationId": f"{route.handler.__module__.rpartition('.')[2]}.{route.handler.__name__}",
            "summary": route.handler.__doc__,
            "description": f"Needs the scope {' or '.join(scopes_for(route.action))}.",
            "parameters": _parameters(route),
            "responses": {
                str(route.status): {"description": "Done.", **content(route.gives, "serialization")},
                "default": {"description": "Refused.", **content(Problem, "serialization")},
            },
        }
        if route.method == "POST" and route.takes:
            operation["requestBody"] = {"required": True, **content(route.takes, "validation")}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    paths[answers.PATH] = {
        "post": {
            "operationId": "answers.answer",
            "summary": "Answer a request as a registered system, on behalf of someone who decided there.",
            "description": "The signature covers @method, @target-uri and content-digest, with created and nonce.",
            "security": [{"signature": []}],
            "parameters": [_ID],
            "requestBody": {"required": True, **content(answers.SignedAnswer, "validation")},
            "responses": {
                "200": {"description": "Done.", **content(answers.AnswerTaken, "serialization")},
                "default": {"description": "Refused.", **content(Problem, "serialization")},
            },
        }
    }
    schemes = {"key": {"type": "http", "scheme": "bearer"}, "signature": _SIGNATURE}
    return {
        "openapi": "3.1.0",
        "info": {"title": "nodgate", "version": version("nodgate")},
        "paths": paths,
        "components": {"schemas": collected["$defs"], "securitySchemes": schemes},
        "security": [{"key": []}],
    }


def _parameters(route: Route) -> list[dict[str, Any]]:
    in_path = [_ID] if "{id}" in route.path else []
    fields = route.takes.model_json_schema()["properties"] if route.takes and route.method != "POST" else {}
    return [*in_path, *({"name": name, "in": "query", "schema": schema} for name, schema in fields.items())]
