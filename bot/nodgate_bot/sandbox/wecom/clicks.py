"""What a click on a card reports: the button's key and the chosen options."""

from collections.abc import Mapping, Sequence

from ..wire import Json
from .model import Message, buttons_of

Selected = str | Mapping[str, str | Sequence[str]] | None


def card_on_screen(message: Message, stale: bool) -> Json:
    """The current card or, for a screen that has not refreshed, the last one that had buttons."""
    versions = [message.card, *reversed(message.edits)] if stale else []
    return next((card for card in versions if buttons_of(card)), message.card)


def button_key(card: Json, index: int) -> str:
    buttons = buttons_of(card)
    if not -len(buttons) <= index < len(buttons):
        raise LookupError(f"No button {index} on {card}")
    if buttons[index].get("type") == 1:
        raise LookupError(f"Button {index} opens {buttons[index]['url']} and does not call back")
    return str(buttons[index]["key"])


def selected_items(card: Json, selected: Selected) -> list[Json]:
    """Answers by question key, or one option id for the only question. Ids are not checked."""
    questions = [*card.get("select_list", ()), *filter(None, map(card.get, ("button_selection", "checkbox")))]
    answers = {question["question_key"]: _preselected(question, "checkbox" in card) for question in questions}
    if isinstance(selected, str):
        if len(answers) != 1:
            raise LookupError(f"The card has {len(answers)} questions; answer by question key")
        selected = dict.fromkeys(answers, selected)
    for key, ids in (selected or {}).items():
        answers[key] = [ids] if isinstance(ids, str) else list(ids)
    return [{"QuestionKey": key, "OptionIds": {"OptionId": ids}} for key, ids in answers.items()]


def _preselected(question: Json, is_checkbox: bool) -> list[str]:
    if is_checkbox:
        return [option["id"] for option in question["option_list"] if option["is_checked"]]
    ids = [option["id"] for option in question["option_list"]]
    return [question["selected_id"] if question.get("selected_id") in ids else ids[0]]
