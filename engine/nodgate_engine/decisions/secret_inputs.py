"""Keeps the values of `writeOnly` inputs out of what auditors download."""

from collections.abc import Sequence
from typing import Any

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Action, Question
from nodgate_engine.decisions.writes import Runs
from nodgate_engine.runs import records, secret_values
from nodgate_engine.runs.masks import Mask
from nodgate_engine.store import Tx

_WITH_VALUES = ("title", "evidence", "form", "editable", "approve_label", "reject_label")


class SecretInputs:
    """Those of a request and of some runs. Most workflows have none, and then no run is read."""

    def __init__(self, tx: Tx, rules: Rules, request: Request, runs: Runs) -> None:
        self._masks = []
        self._names: set[str] = set()
        for run in (records.load(tx, key) for key, row in runs.items() if row["may_have_secrets"]):
            definition = records.definition_of(tx, run, {})
            self._masks.append(Mask(tx, rules, run, definition))
            if run.id == request.run_id:  # whose inputs may have been amended since
                self._names |= secret_values.among(request.question.editable, definition.input_schema).keys()
                then = run.checkpoint.model_copy(update={"inputs": request.intent.values.get("inputs", {})})
                self._masks.append(Mask(tx, rules, run.model_copy(update={"checkpoint": then}), definition))

    def text(self, text: str) -> str:
        for mask in self._masks:
            text = mask(text)
        return text

    def answer(self, values: dict[str, Any], question: Question) -> dict[str, Any]:
        values = values | dict.fromkeys(secret_values.among(values, question.form), "[secret]")
        for mask in self._masks:
            values = mask(values)
        return values

    def actions(self, actions: Sequence[Action]) -> tuple[Action, ...]:
        for mask in self._masks:
            actions = [mask.action(each) for each in actions]
        return tuple(actions)

    def question(self, question: Question) -> Question:
        for mask in self._masks:
            texts = {name: mask(getattr(question, name)) for name in _WITH_VALUES}
            if asked := question.in_answer_to:
                texts["in_answer_to"] = asked.model_copy(update={"note": mask(asked.note)})
            passages = (each.model_copy(update={"text": mask(each.text)}) for each in question.passages)
            changes = (
                each.model_copy(update={"before": mask(each.before), "after": mask(each.after)})
                for each in question.changes
            )
            question = question.model_copy(update=texts | {"passages": tuple(passages), "changes": tuple(changes)})
        hidden = {"before": "", "after": ""}
        changes = (each.model_copy(update=hidden) if each.is_secret else each for each in question.changes)
        # By name, as not every value is looked for in text.
        editable = {
            name: field | {"default": "[secret]"} if name in self._names and "default" in field else field
            for name, field in question.editable.items()
        }
        return question.model_copy(update={"changes": tuple(changes), "editable": editable})
