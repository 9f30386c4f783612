"""A card's words in the console, which also shows the form from which a person started the run."""

from collections import Counter
from functools import cached_property
from typing import Any

from nodgate_bot.console.pages.history import input_values
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_engine.slots import unmistakable
from nodgate_engine.values import as_text, dump_json


class PageText(CardText):
    @cached_property
    def actions(self) -> list[ActionText]:
        """An argument that is one of the answers, by name and by value, has the form's title for it."""
        actions = super().actions
        for action in actions:
            labels = {each.label for each in action.arguments}
            action.arguments = [self._titled(each, labels) for each in action.arguments]
        return actions

    @cached_property
    def entered(self) -> list[Argument]:
        """The answers that neither the message nor an action shows."""
        entered = self.card.question.entered
        if entered is None:
            return []
        rest = {name: value for name, value in entered.values.items() if name not in self._shown_elsewhere}
        hidden = dict.fromkeys(entered.secrets, self.say("entered.secret"))
        values = input_values(entered.form, rest | hidden, self.say)
        return [Argument.of_text(one_line(label), unmistakable(text)) for label, text in values]

    @property
    def _answers(self) -> dict[str, Any]:
        entered = self.card.question.entered
        return entered.values if entered else {}

    @cached_property
    def _shown_elsewhere(self) -> set[str]:
        """A value alone proves it only for a text that no other answer has: any 2 looks like any other."""
        card = self.card
        fields = [each for action in card.actions for each in ActionText(action, self.say).arguments]
        passages = [*card.question.passages, *(each for action in card.actions for each in action.passages)]
        texts = {each.value for each in fields} | {each.text for each in passages if each.origin != "author"}
        counts = Counter(map(as_text, self._answers.values()))
        by_value = (name for name, value in self._answers.items() if isinstance(value, str) and value in texts)
        by_name = (each.label for each in fields if self._is_an_answer(each))
        return {*by_name, *(name for name in by_value if counts[self._answers[name]] == 1)}

    def _is_an_answer(self, argument: Argument) -> bool:
        value = self._answers.get(argument.label)
        return value is not None and argument.value in (as_text(value), dump_json(value), dump_json(as_text(value)))

    def _titled(self, argument: Argument, labels: set[str]) -> Argument:
        entered = self.card.question.entered
        if entered is None or not self._is_an_answer(argument):
            return argument
        field = entered.form["properties"].get(argument.label)
        title = one_line(str(field.get("title", ""))) if isinstance(field, dict) else ""
        return argument._replace(label=title) if title and title not in labels else argument
