"""Fills in the templates, which are YAML."""

import json
from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

TEMPLATES = Path(__file__).with_name("templates")

_environment = Environment(loader=FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True)  # noqa: S701
_environment.filters["quoted"] = partial(json.dumps, ensure_ascii=False)


def render(template: str, /, **values: object) -> str:
    return _environment.get_template(template).render(values)
