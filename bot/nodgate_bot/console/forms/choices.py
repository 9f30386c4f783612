"""The fields whose values are picked from a list."""

import re
from typing import Any

from multidict import MultiDict

from nodgate_bot.console.forms.inputs import Field
from nodgate_bot.console.forms.shapes import ABSENT
from nodgate_engine.values import as_text, dump_json, fingerprint

_MOST_RADIOS = 5


class Choice(Field):
    def __post_init__(self) -> None:
        super().__post_init__()
        choices = self._choices()
        keys = [as_text(value) for value, _ in choices]
        if len(set(keys)) < len(keys) or not all(re.fullmatch(r"[\w.-]{1,50}", key) for key in keys):
            keys = [str(index) for index in range(len(keys))]
        self._values = {key: value for key, (value, _) in zip(keys, choices, strict=True)}
        self.options = {key: title or self._word(value) for key, (value, title) in zip(keys, choices, strict=True)}
        by_print = {fingerprint(value): key for key, value in self._values.items()}
        self.picked = [by_print.get(fingerprint(each), "") for each in self._originals()]
        self.fits = "" not in self.picked and len(set(self.picked)) == len(self.picked)
        self.blank = not self.picked

    @property
    def control(self) -> str:
        return "radio" if len(self.options) <= _MOST_RADIOS else "select"

    @property
    def can_be_unsaid(self) -> bool:
        return not self.required and (self.original is ABSENT or "default" not in self.shape.schema)

    def take(self, posted: MultiDict[str]) -> None:
        if self.name not in posted:
            return
        before, picked = self.picked, list(dict.fromkeys(filter(None, posted.getall(self.name))))
        self.changed, self.blank = set(picked) != set(before), not picked
        if not set(picked) <= self._values.keys():
            self.value, self.error = ABSENT, self.say("field.not-listed")
        elif self.changed:
            self.picked = [key for key in before if key in picked] + [key for key in picked if key not in before]
            self.value = self._of([self._values[key] for key in self.picked])

    def _choices(self) -> list[tuple[Any, str]]:
        return self.shape.choices

    def _originals(self) -> list[Any]:
        return [] if self.original is ABSENT else [self.original]

    def _of(self, values: list[Any]) -> Any:
        return values[-1] if values else ABSENT

    def _word(self, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return self.say({None: "field.null", True: "yes", False: "no"}[value])
        return as_text(value) if as_text(value).strip() else dump_json(value)


class Choices(Choice):
    @property
    def control(self) -> str:
        return "checkbox"

    def _choices(self) -> list[tuple[Any, str]]:
        return self.shape.item.choices

    def _originals(self) -> list[Any]:
        return self.original if isinstance(self.original, list) else []

    def _of(self, values: list[Any]) -> Any:
        return values or self._cleared([])
