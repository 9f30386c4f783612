"""Modals and the Home tab: the views.* methods, and filling in a modal as Slack's client does."""

from collections.abc import Mapping
from typing import Any

from nodgate_bot.sandbox.server import Json, Reply
from nodgate_bot.sandbox.slack.block_kit import TEXT_INPUTS, view_body
from nodgate_bot.sandbox.slack.text import length
from nodgate_bot.sandbox.slack.wire import SlackError, required, structured
from nodgate_bot.sandbox.slack.workspace import View, Workspace

TRIGGER_SECONDS = 3
MAX_STACKED_VIEWS = 3

_SELECTED = {
    "static_select": "option",
    "external_select": "option",
    "radio_buttons": "option",
    "checkboxes": "options",
    "multi_static_select": "options",
    "datepicker": "date",
    "timepicker": "time",
    "datetimepicker": "date_time",
    **{f"{kind}s_select": kind for kind in ("user", "channel", "conversation")},
    **{f"multi_{kind}s_select": f"{kind}s" for kind in ("user", "channel", "conversation")},
}


def open_modal(workspace: Workspace, arguments: Json) -> Json:
    trigger = workspace.triggers.get(required(arguments, "trigger_id"))
    if trigger is None:
        raise SlackError("invalid_trigger_id")
    if trigger.used:
        raise SlackError("exchanged_trigger_id")
    if workspace.now() - trigger.issued_at > TRIGGER_SECONDS:
        raise SlackError("expired_trigger_id")
    view = workspace.new_view(trigger.user, view_body(structured(arguments, "view"), "modal"))
    trigger.used = True
    workspace.close_modals(trigger.user)
    workspace.modal_stacks[trigger.user] = [view]
    return {"view": workspace.view_to_wire(view)}


def update(workspace: Workspace, arguments: Json) -> Json:
    view = workspace.views.get(required(arguments, "view_id"))
    if view is None:
        raise SlackError("not_found")
    return _redraw(workspace, view, arguments)


def publish_home(workspace: Workspace, arguments: Json) -> Json:
    user = required(arguments, "user_id")
    if user not in workspace.users:
        raise SlackError("invalid_arguments")
    if user in workspace.homes:
        return _redraw(workspace, workspace.homes[user], arguments)
    workspace.homes[user] = workspace.new_view(user, view_body(structured(arguments, "view"), "home"))
    return {"view": workspace.view_to_wire(workspace.homes[user])}


def apply_submission_reply(workspace: Workspace, view: View, reply: Reply) -> None:
    """Close, annotate or replace the modal. After a bad reply it stays open, as it does in Slack."""
    if not reply.ok or view.id not in workspace.views:
        return
    stack = workspace.modal_stacks[view.user]
    action, errors = reply.json.get("response_action"), reply.json.get("errors")
    try:
        if not reply.body:
            workspace.close_modals(view.user, keep=stack.index(view))
        elif action == "clear":
            workspace.close_modals(view.user)
        elif action == "update":
            workspace.redraw(view, view_body(reply.json.get("view"), "modal"))
        elif action == "push" and len(stack) < MAX_STACKED_VIEWS:
            stack.append(workspace.new_view(view.user, view_body(reply.json.get("view"), "modal")))
        elif action == "errors" and isinstance(errors, dict) and errors and errors.keys() <= view.inputs.keys():
            view.errors = {block_id: str(error) for block_id, error in errors.items()}
        else:
            workspace.warnings.append(f"unusable reply to a submission: {reply.body}")
    except SlackError as error:
        workspace.warnings.append(f"invalid view in the reply to a submission: {error.answer().body}")


def _redraw(workspace: Workspace, view: View, arguments: Json) -> Json:
    if arguments.get("hash") not in (None, view.hash):
        raise SlackError("hash_conflict")
    workspace.redraw(view, view_body(structured(arguments, "view"), view.body["type"]))
    return {"view": workspace.view_to_wire(view)}


def state_values(view: View, entered: Mapping[str, Any]) -> Json:
    """Build `state.values`. Options are given by value; untouched inputs keep their initial value."""
    inputs = view.inputs
    if unknown := entered.keys() - inputs.keys():
        raise ValueError(f"No input {sorted(unknown)} in the modal; it has {list(inputs)}")
    values = {}
    for block_id, block in inputs.items():
        element = block["element"]
        noun = _SELECTED.get(element["type"], "value")
        value = _entry(element, noun, entered[block_id]) if block_id in entered else element.get(f"initial_{noun}")
        if value in (None, "", []):
            if not block.get("optional"):
                raise ValueError(f"Slack would not submit: {block_id!r} is required")
            value = [] if noun.endswith("s") else None
        key = "value" if noun == "value" else f"selected_{noun}"
        values[block_id] = {element["action_id"]: {"type": element["type"], key: value}}
    return values


def option(element: Json, value: object) -> Json:
    if element["type"] == "external_select":
        return {"text": {"type": "plain_text", "text": value}, "value": value}
    options: dict[object, Json] = {each["value"]: each for each in element["options"]}
    if value not in options:
        raise ValueError(f"No option {value!r} among {list(options)}")
    return options[value]


def _entry(element: Json, noun: str, value: Any) -> Any:
    if value in (None, ""):
        return None
    if element["type"] in TEXT_INPUTS:
        return _typed(element, str(value))
    if noun == "options":
        return [option(element, each) for each in ([value] if isinstance(value, str) else value)]
    return option(element, value) if noun == "option" else value


def _typed(element: Json, text: str) -> str:
    if not element.get("min_length", 0) <= length(text) <= element.get("max_length", 3000):
        raise ValueError(f"Slack would not submit {length(text)} characters in {element['action_id']!r}")
    if element["type"] == "number_input":
        number = float(text) if element["is_decimal_allowed"] else int(text)
        if not float(element.get("min_value", "-inf")) <= number <= float(element.get("max_value", "inf")):
            raise ValueError(f"Slack would not submit {text} in {element['action_id']!r}: out of range")
    return text
