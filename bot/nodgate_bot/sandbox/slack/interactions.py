"""People acting on the app: the payloads that Slack sends, and the modals and Home tab that they open.

A modal is filled in as Slack's client does it. What the client would not submit raises ValueError.
"""

import copy
import secrets
from collections.abc import Mapping
from typing import Any

from nodgate_bot.sandbox.server import Json, Reply
from nodgate_bot.sandbox.slack.block_kit import OPTION_LIMITS, TEXT_INPUTS, elements, view_body
from nodgate_bot.sandbox.slack.text import text_length
from nodgate_bot.sandbox.slack.wire import SlackError, required, structured
from nodgate_bot.sandbox.slack.workspace import Message, ResponseUrl, Trigger, View, Workspace

OBSOLETE_TOKEN = "obsolete"  # noqa: S105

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


def block_action(
    workspace: Workspace, user: str, surface: Message | View, action_id: str, value: str | None, stale: bool
) -> Json:
    block_id, element = _find_control(surface, action_id, value, stale)
    action = {"type": element["type"], "block_id": block_id, "action_id": action_id}
    if element["type"] == "button":
        action |= {key: element[key] for key in ("text", "value", "style", "url") if key in element}
        if value is not None:
            action["value"] = value
    else:
        action["selected_option"] = _option(element, value)
    payload = {
        **_interaction(workspace, "block_actions", user, workspace.team_id),
        "actions": [{**action, "action_ts": workspace.new_ts()}],
    }
    if isinstance(surface, View):
        payload["container"] = {"type": "view", "view_id": surface.id}
        payload["view"] = workspace.view_to_wire(surface)
    else:
        payload |= _message_context(workspace, user, surface)
    return copy.deepcopy(payload)


def view_submission(workspace: Workspace, view: View, entered: Mapping[str, Any]) -> Json:
    if "submit" not in view.body:
        raise ValueError(f"This modal has no submit button. It says: {view.visible_text}")
    # Unlike a click, a Slack Connect submission names the submitter's own team.
    payload = _interaction(workspace, "view_submission", view.user, workspace.users[view.user].team)
    filled = {**workspace.view_to_wire(view), "state": {"values": _state_values(view, entered)}}
    return copy.deepcopy({**payload, "view": filled, "response_urls": []})


def home_opened(workspace: Workspace, user: str) -> Json:
    event: Json = {
        "type": "app_home_opened",
        "user": user,
        "channel": workspace.direct_channel(user).id,
        "tab": "home",
        "event_ts": workspace.new_ts(),
    }
    if user in workspace.homes:
        event["view"] = workspace.view_to_wire(workspace.homes[user])
    installation = {"team_id": workspace.team_id, "user_id": workspace.bot_user_id, "is_bot": True}
    return {
        "type": "event_callback",
        "token": OBSOLETE_TOKEN,
        "team_id": workspace.team_id,
        "api_app_id": workspace.app_id,
        "event_id": workspace.new_id("Ev"),
        "event_time": int(workspace.now()),
        "authorizations": [{**installation, "enterprise_id": None, "is_enterprise_install": False}],
        "event": event,
    }


def slash_command(workspace: Workspace, target: ResponseUrl, command: str, text: str) -> Json:
    return {
        "command": command,
        "text": text,
        "user_id": target.user,
        "user_name": workspace.users[target.user].name,
        "team_id": workspace.team_id,
        "team_domain": workspace.team_id.lower(),
        "channel_id": target.channel,
        "channel_name": workspace.channels[target.channel].name,
        "api_app_id": workspace.app_id,
        "response_url": _new_response_url(workspace, target),
        "trigger_id": _new_trigger(workspace, target.user),
        "is_enterprise_install": "false",
        "token": OBSOLETE_TOKEN,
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


def update_view(workspace: Workspace, arguments: Json) -> Json:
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
    action = reply.json.get("response_action")
    errors = reply.json.get("errors")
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


def _find_control(surface: Message | View, action_id: str, value: str | None, stale: bool) -> tuple[str, Json]:
    versions = [surface.blocks, *(edit.blocks for edit in reversed(surface.edits) if stale)]
    controls = [
        (block["block_id"], element)
        for blocks in versions
        for block in blocks
        for element in elements(block)
        if element["action_id"] == action_id and element["type"] in ("button", *OPTION_LIMITS)
    ]
    if not controls:
        raise LookupError(f"No button {action_id!r} among {list(surface.buttons)} in: {surface.visible_text}")
    return next((control for control in controls if value and control[1].get("value") == value), controls[0])


def _interaction(workspace: Workspace, kind: str, user_id: str, team: str) -> Json:
    user = workspace.users[user_id]
    return {
        "type": kind,
        "api_app_id": workspace.app_id,
        "token": OBSOLETE_TOKEN,
        "trigger_id": _new_trigger(workspace, user_id),
        "team": {"id": team, "domain": team.lower()},
        "enterprise": None,
        "is_enterprise_install": False,
        "user": {"id": user.id, "username": user.name, "name": user.name, "team_id": user.team},
    }


def _message_context(workspace: Workspace, user: str, message: Message) -> Json:
    container = {"type": "message", "channel_id": message.channel, "message_ts": message.ts}
    if message.thread_ts:
        container["thread_ts"] = message.thread_ts
    context = {
        "container": {**container, "is_ephemeral": message.only_for is not None},
        "channel": {"id": message.channel, "name": workspace.channels[message.channel].name},
        "state": {"values": {}},
        "response_url": _new_response_url(workspace, ResponseUrl(user, message.channel, message, workspace.now())),
    }
    # Slack does not store ephemeral messages, so it cannot send them back.
    return context if message.only_for else {**context, "message": message.to_wire()}


def _new_trigger(workspace: Workspace, user: str) -> str:
    trigger_id = workspace.new_id("trigger.")
    workspace.triggers[trigger_id] = Trigger(user, workspace.now())
    return trigger_id


def _new_response_url(workspace: Workspace, target: ResponseUrl) -> str:
    key = secrets.token_hex(12)
    workspace.response_urls[key] = target
    return f"{workspace.base_url}/actions/{key}"


def _redraw(workspace: Workspace, view: View, arguments: Json) -> Json:
    if arguments.get("hash") not in (None, view.hash):
        raise SlackError("hash_conflict")
    workspace.redraw(view, view_body(structured(arguments, "view"), view.body["type"]))
    return {"view": workspace.view_to_wire(view)}


def _state_values(view: View, entered: Mapping[str, Any]) -> Json:
    """Build `state.values`. Options are given by value; untouched inputs keep their initial value."""
    inputs = view.inputs
    if unknown := entered.keys() - inputs.keys():
        raise ValueError(f"No input {sorted(unknown)} in the modal; it has {list(inputs)}")
    values = {}
    for block_id, block in inputs.items():
        element = block["element"]
        noun = _SELECTED.get(element["type"], "value")
        value = element.get(f"initial_{noun}")
        if block_id in entered:
            value = _entered_value(element, noun, entered[block_id])
        if value in (None, "", []):
            if not block.get("optional"):
                raise ValueError(f"Slack would not submit: {block_id!r} is required")
            value = [] if noun.endswith("s") else None
        key = "value" if noun == "value" else f"selected_{noun}"
        values[block_id] = {element["action_id"]: {"type": element["type"], key: value}}
    return values


def _option(element: Json, value: object) -> Json:
    if element["type"] == "external_select":
        return {"text": {"type": "plain_text", "text": value}, "value": value}
    options: dict[object, Json] = {each["value"]: each for each in element["options"]}
    if value not in options:
        raise ValueError(f"No option {value!r} among {list(options)}")
    return options[value]


def _entered_value(element: Json, noun: str, value: Any) -> Any:
    if value in (None, ""):
        return None
    if element["type"] in TEXT_INPUTS:
        return _typed_text(element, str(value))
    if noun == "options":
        return [_option(element, each) for each in ([value] if isinstance(value, str) else value)]
    return _option(element, value) if noun == "option" else value


def _typed_text(element: Json, text: str) -> str:
    if not element.get("min_length", 0) <= text_length(text) <= element.get("max_length", 3000):
        raise ValueError(f"Slack would not submit {text_length(text)} characters in {element['action_id']!r}")
    if element["type"] == "number_input":
        number = float(text) if element["is_decimal_allowed"] else int(text)
        if not float(element.get("min_value", "-inf")) <= number <= float(element.get("max_value", "inf")):
            raise ValueError(f"Slack would not submit {text} in {element['action_id']!r}: out of range")
    return text
