"""The demo in another language. Its catalogue, `LANGUAGE.po` beside this file, also covers the example workflows."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from babel.messages.pofile import read_po

from nodgate_bot.words import ENGLISH
from nodgate_engine.workflow.document import Document

_HERE = Path(__file__).parent
LANGUAGES = (ENGLISH, *sorted(path.stem for path in _HERE.glob("*.po")))
# The keys of a workflow whose text a person reads. So is `name`, but only at the top.
_PROSE = ("title", "message", "summary", "cost", "content")


class Translation:
    def __init__(self, language: str) -> None:
        self.language = language
        self.texts: dict[str, str] = {}
        """By the English."""
        if language != ENGLISH:
            with (_HERE / f"{language}.po").open("rb") as file:
                self.texts = {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id}

    def __call__(self, english: str) -> str:
        return self.texts.get(english, english)


def translated_workflow(path: Path, translate: Callable[[str], str]) -> str:
    """The file's workflow as JSON, which is YAML too."""

    def translated(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: translated(value, name) for name, value in node.items()}
        if isinstance(node, list):
            return [translated(each) for each in node]
        return translate(node) if key in _PROSE and isinstance(node, str) else node

    workflow = Document(path.read_text(encoding="utf-8"), path.name).data
    return json.dumps(translated(workflow) | {"name": translate(workflow["name"])}, ensure_ascii=False, indent=2)
