"""The Web API's front door: token, scope and rate tier."""

from collections.abc import Callable
from typing import NamedTuple

from ..wire import Answer, Json
from . import chat, conversations, directory, sockets, uploads, views
from .errors import SlackError
from .workspace import Workspace


class Method(NamedTuple):
    run: Callable[[Workspace, Json], Json]
    scope: str | None = None
    tier: int | None = None


# Methods whose scope or rate depends on the channel check it themselves.
METHODS = {
    "auth.test": Method(directory.auth_test),
    "chat.postMessage": Method(chat.post_message, "chat:write"),
    "chat.update": Method(chat.update, "chat:write", 3),
    "chat.postEphemeral": Method(chat.post_ephemeral, "chat:write", 4),
    "views.open": Method(views.open_modal, tier=4),
    "views.update": Method(views.update, tier=4),
    "views.publish": Method(views.publish_home, tier=4),
    "users.info": Method(directory.user_info, "users:read", 4),
    "users.lookupByEmail": Method(directory.user_by_email, "users:read.email", 3),
    "usergroups.users.list": Method(directory.group_members, "usergroups:read", 2),
    "conversations.open": Method(conversations.open_direct, "im:write", 3),
    "conversations.info": Method(conversations.info, tier=3),
    "conversations.history": Method(conversations.history, tier=3),
    "conversations.replies": Method(conversations.replies, tier=3),
    "files.getUploadURLExternal": Method(uploads.reserve, "files:write", 4),
    "files.completeUploadExternal": Method(uploads.complete, "files:write", 4),
}


def open_connection(workspace: Workspace, verb: str, authorization: str) -> Answer:
    """`apps.connections.open`, which takes the app-level token, and from the header alone."""
    token = authorization.removeprefix("Bearer ")
    try:
        if token == workspace.bot_token:
            raise SlackError("not_allowed_token_type")
        if authorization != f"Bearer {workspace.app_token}":
            raise SlackError("invalid_auth" if token else "not_authed")
        if verb != "POST":
            raise SlackError("insecure_request")
        if "connections:write" not in workspace.app_token_scopes:
            provided = ",".join(sorted(workspace.app_token_scopes))
            raise SlackError("missing_scope", needed="connections:write", provided=provided)
        workspace.throttle(workspace.tier_rates[3], "apps.connections.open")
    except SlackError as error:
        return error.answer()
    return Answer({"ok": True, "url": sockets.new_address(workspace)})


def call(workspace: Workspace, name: str, token: str, arguments: Json | None) -> Answer:
    """Run a method. `arguments` is None when the body was not valid JSON."""
    try:
        method = METHODS.get(name)
        if method is None:
            raise SlackError("unknown_method")
        if token == workspace.app_token:
            raise SlackError("not_allowed_token_type")
        if token != workspace.bot_token:
            raise SlackError("invalid_auth" if token else "not_authed")
        if arguments is None:
            raise SlackError("invalid_json")
        if method.scope:
            workspace.require_scope(method.scope)
        if method.tier:
            workspace.throttle(workspace.tier_rates[method.tier], name)
        result = method.run(workspace, arguments)
    except SlackError as error:
        return error.answer()
    return Answer({"ok": True, **result}, headers={"X-OAuth-Scopes": ",".join(sorted(workspace.scopes))})
