"""What Slack sends to the app when a person acts."""

import copy
import secrets
from collections.abc import Mapping
from typing import Any

from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.slack.block_kit import OPTION_LIMITS, elements
from nodgate_bot.sandbox.slack.views import option, state_values
from nodgate_bot.sandbox.slack.workspace import Message, ResponseUrl, Trigger, View, Workspace

OBSOLETE_TOKEN = "obsolete"  # noqa: S105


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
        action["selected_option"] = option(element, value)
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
    filled = {**workspace.view_to_wire(view), "state": {"values": state_values(view, entered)}}
    return copy.deepcopy({**payload, "view": filled, "response_urls": []})


def home_opened(workspace: Workspace, user: str, tab: str) -> Json:
    event: Json = {
        "type": "app_home_opened",
        "user": user,
        "channel": workspace.direct_channel(user).id,
        "tab": tab,
        "event_ts": workspace.new_ts(),
    }
    if tab == "home" and user in workspace.homes:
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
        "response_url": _response_url(workspace, target),
        "trigger_id": _trigger(workspace, target.user),
        "is_enterprise_install": "false",
        "token": OBSOLETE_TOKEN,
    }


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
        "trigger_id": _trigger(workspace, user_id),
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
        "response_url": _response_url(workspace, ResponseUrl(user, message.channel, message, workspace.now())),
    }
    # Slack does not store ephemeral messages, so it cannot send them back.
    return context if message.only_for else {**context, "message": message.to_wire()}


def _trigger(workspace: Workspace, user: str) -> str:
    trigger_id = workspace.new_id("trigger.")
    workspace.triggers[trigger_id] = Trigger(user, workspace.now())
    return trigger_id


def _response_url(workspace: Workspace, target: ResponseUrl) -> str:
    key = secrets.token_hex(12)
    workspace.response_urls[key] = target
    return f"{workspace.base_url}/actions/{key}"
