"""The form of a workflow's inputs: the fields of any other form, and after them its files."""

from collections.abc import Mapping
from typing import Any

from nodgate_bot.console import uploads
from nodgate_bot.console.forms import Form, Problem
from nodgate_bot.console.uploads import FileField
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.form_problems import problem_text
from nodgate_bot.platforms.inputs import file_fields, without_files
from nodgate_engine.workflow.schemas import Schema, defaults, problems


class InputForm:
    def __init__(self, visit: Visit, schema: Schema, inputs: Mapping[str, Any] | None = None) -> None:
        """With `inputs`, it starts with those of a run in place of the defaults."""
        self._visit = visit
        self._schema = schema
        self._typed_schema = without_files(schema)
        self.files = [FileField(field, f"file-{number}", {}) for number, field in enumerate(file_fields(schema))]
        typed = None if inputs is None else dict(inputs)
        if typed:
            for each in self.files:
                held = typed.pop(each.field.name, None) or []
                each.files = {file["id"]: file["name"] for file in (held if isinstance(held, list) else [held])}
        self.typed = Form(self._typed_schema, visit.say, typed)

    @property
    def file_problems(self) -> list[Problem]:
        say = self._visit.say
        return [Problem(each.control, each.field.label(say), each.error) for each in self.files if each.error]

    @property
    def has_problems(self) -> bool:
        return bool(self.typed.problems or self.file_problems)

    async def read(self) -> dict[str, Any] | None:
        """The posted inputs, with ids for files. None if the post only adds or removes a row."""
        await uploads.read_rest(self._visit, self.files)
        if self.typed.regrow(self._visit.form):
            return None
        values = self.typed.read(self._visit.form)
        values |= {each.field.name: each.value for each in self.files if each.files}
        self.blame(problems(self._schema, defaults(self._schema) | values))
        return values

    def blame(self, found: Mapping[str, str]) -> None:
        others = dict(found)
        for each in self.files:
            if problem := others.pop(each.field.name, ""):
                each.error = each.error or problem_text(problem, self._visit.say)
        self.typed.blame(others)
