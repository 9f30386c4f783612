"""The Web API: its checks of token, scope and rate, and the methods for people, conversations and files."""

import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from nodgate_bot.sandbox.server import Answer, Json
from nodgate_bot.sandbox.slack import interactions, messages
from nodgate_bot.sandbox.slack.block_kit import message_blocks
from nodgate_bot.sandbox.slack.wire import SlackError, flag, integer, required, structured
from nodgate_bot.sandbox.slack.workspace import Channel, File, Message, User, Workspace


class Method(NamedTuple):
    """A Web API method, with the scope that it needs and its rate tier."""

    run: Callable[[Workspace, Json], Json]
    scope: str | None = None
    tier: int | None = None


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
    return Answer({"ok": True, "url": _new_socket_url(workspace)})


def receive_upload(workspace: Workspace, file_id: str, content: bytes) -> Answer:
    """The middle step of a file upload: the bytes themselves."""
    file = workspace.uploads.get(file_id)
    if file is None:
        return Answer("file_not_found", 404)
    if len(content) != file.length:
        return Answer(f"expected {file.length} bytes, got {len(content)}", 400)
    file.content = content
    return Answer(f"OK - {file.length}")


def _auth_test(workspace: Workspace, arguments: Json) -> Json:
    return {
        "url": f"{workspace.base_url}/",
        "team": "Sandbox",
        "team_id": workspace.team_id,
        "user": workspace.users[workspace.bot_user_id].name,
        "user_id": workspace.bot_user_id,
        "bot_id": workspace.bot_id,
        "is_enterprise_install": False,
    }


def _user_info(workspace: Workspace, arguments: Json) -> Json:
    user = workspace.users.get(str(arguments.get("user")))
    if user is None:
        raise SlackError("user_not_found")
    return {"user": _user_to_wire(workspace, user)}


def _list_users(workspace: Workspace, arguments: Json) -> Json:
    """The workspace's own accounts, with its bots, guests and deactivated members."""
    users = [user for user in workspace.users.values() if user.team == workspace.team_id]
    cursors = [f"user:{user.id}" for user in users]
    cursor = str(arguments.get("cursor") or "")
    if cursor and cursor not in cursors:
        raise SlackError("invalid_cursor")
    start = cursors.index(cursor) if cursor else 0
    end = start + max(1, min(integer(arguments, "limit", 0) or len(users), workspace.page_size))
    return {
        "members": [_user_to_wire(workspace, user) for user in users[start:end]],
        "response_metadata": {"next_cursor": cursors[end] if end < len(users) else ""},
    }


def _list_groups(workspace: Workspace, arguments: Json) -> Json:
    names = {group: workspace.group_names.get(group, group) for group in workspace.groups}
    return {"usergroups": [{"id": group, "name": name, "handle": name.lower()} for group, name in names.items()]}


def _user_by_email(workspace: Workspace, arguments: Json) -> Json:
    email = required(arguments, "email").casefold()
    for user in workspace.users.values():
        if user.team == workspace.team_id and not user.deleted and (user.email or "").casefold() == email:
            return {"user": _user_to_wire(workspace, user)}
    raise SlackError("users_not_found")


def _group_members(workspace: Workspace, arguments: Json) -> Json:
    members = workspace.groups.get(required(arguments, "usergroup"))
    if members is None:
        raise SlackError("no_such_subteam")
    return {"users": list(members)}


def _open_direct(workspace: Workspace, arguments: Json) -> Json:
    user = workspace.users.get(required(arguments, "users"))
    if user is None:
        raise SlackError("user_not_found")
    if user.deleted:
        raise SlackError("user_disabled")
    if user.team != workspace.team_id:
        raise SlackError("user_not_visible")
    return {"channel": {"id": workspace.direct_channel(user.id).id}}


def _channel_info(workspace: Workspace, arguments: Json) -> Json:
    channel = workspace.find_channel(required(arguments, "channel"))
    workspace.require_scope(f"{channel.scope_family}:read")
    return {
        "channel": {
            "id": channel.id,
            "name": channel.name,
            "is_im": channel.scope_family == "im",
            "is_member": channel.member,
            "is_private": channel.private,
            "is_archived": channel.archived,
            "is_ext_shared": channel.shared,
        }
    }


def _history(workspace: Workspace, arguments: Json) -> Json:
    return _page(workspace, _readable_channel(workspace, arguments).messages, arguments, newest_first=True)


def _replies(workspace: Workspace, arguments: Json) -> Json:
    parent = workspace.posted.get((_readable_channel(workspace, arguments).id, required(arguments, "ts")))
    if parent is None or parent.deleted:
        raise SlackError("thread_not_found")
    return _page(workspace, [parent, *parent.replies], arguments, newest_first=False)


def _start_upload(workspace: Workspace, arguments: Json) -> Json:
    file = File(workspace.new_id("F"), required(arguments, "filename"), integer(arguments, "length", 0))
    if file.length <= 0:
        raise SlackError("invalid_arguments")
    workspace.uploads[file.id] = file
    return {"file_id": file.id, "upload_url": f"{workspace.base_url}/upload/{file.id}"}


def _complete_upload(workspace: Workspace, arguments: Json) -> Json:
    entries = structured(arguments, "files")
    if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
        raise SlackError("invalid_arguments")
    titles = {str(entry.get("id")): entry.get("title") for entry in entries}
    if not all(file_id in workspace.uploads and workspace.uploads[file_id].content for file_id in titles):
        raise SlackError("file_not_found")
    channel = workspace.find_channel(arguments["channel_id"]) if arguments.get("channel_id") else None
    if channel and not channel.member:
        raise SlackError("not_in_channel")
    blocks = _blocks_of_upload(workspace, arguments)
    files = [workspace.uploads.pop(file_id) for file_id in titles]
    for file in files:
        file.title = titles[file.id] or file.filename
    if channel:
        comment = str(arguments.get("initial_comment") or "")
        thread_ts = arguments.get("thread_ts")
        share = Message(channel.id, workspace.new_ts(), comment, blocks, thread_ts=thread_ts, files=files)
        workspace.publish(share)
        for file in files:
            file.channel = share.channel
            file.thread_ts = share.thread_ts
    workspace.files.extend(files)
    return {"files": [file.to_wire() for file in files]}


def _blocks_of_upload(workspace: Workspace, arguments: Json) -> list[Json]:
    blocks = message_blocks(structured(arguments, "blocks", "invalid_blocks_format") or [], workspace.warnings)
    if any(block["type"] == "markdown" for block in blocks):
        raise SlackError("internal_error")
    return blocks


def _new_socket_url(workspace: Workspace) -> str:
    ticket = str(uuid.uuid4())
    workspace.tickets[ticket] = workspace.now()
    return f"ws{workspace.base_url.removeprefix('http')}/link/?ticket={ticket}&app_id={workspace.app_id}"


def _user_to_wire(workspace: Workspace, user: User) -> Json:
    profile = {"real_name": user.name, "display_name": user.name, "team": user.team}
    described: Json = {"id": user.id, "team_id": user.team, "name": user.name, "is_bot": user.bot}
    if user.deleted:
        described["deleted"] = True
    if user.team != workspace.team_id:
        return {**described, "profile": profile, "is_stranger": False}
    if user.email and "users:read.email" in workspace.scopes:
        profile["email"] = user.email
    membership = {"real_name": user.name, "is_restricted": user.guest, "is_ultra_restricted": False}
    return {**described, **membership, "profile": profile}


def _readable_channel(workspace: Workspace, arguments: Json) -> Channel:
    channel = workspace.find_channel(required(arguments, "channel"))
    workspace.require_scope(f"{channel.scope_family}:history")
    if not channel.member:
        raise SlackError("not_in_channel")
    return channel


def _page(workspace: Workspace, messages: list[Message], arguments: Json, *, newest_first: bool) -> Json:
    window = _window(messages, arguments)
    if cursor := str(arguments.get("cursor") or ""):
        if not cursor.startswith("next:"):
            raise SlackError("invalid_cursor")
        resume_at = _parse_ts(cursor.removeprefix("next:"), "invalid_cursor")
        if newest_first:
            window = range(window.start, min(window.stop, bisect_right(messages, resume_at, key=_sent_at)))
        else:
            window = range(max(window.start, bisect_left(messages, resume_at, key=_sent_at)), window.stop)
    if newest_first:
        window = window[::-1]
    limit = max(1, min(integer(arguments, "limit", 100) or 100, workspace.page_size))
    all_metadata = flag(arguments, "include_all_metadata")
    has_more = len(window) > limit
    return {
        "messages": [messages[index].to_wire(all_metadata=all_metadata) for index in window[:limit]],
        "has_more": has_more,
        "response_metadata": {"next_cursor": f"next:{messages[window[limit]].ts}" if has_more else ""},
    }


def _window(messages: list[Message], arguments: Json) -> range:
    """The indexes of the messages between `oldest` and `latest`."""
    oldest = _parse_ts(arguments.get("oldest") or 0, "invalid_ts_oldest")
    latest = _parse_ts(arguments.get("latest") or "Infinity", "invalid_ts_latest")
    if flag(arguments, "inclusive"):
        return range(bisect_left(messages, oldest, key=_sent_at), bisect_right(messages, latest, key=_sent_at))
    return range(bisect_right(messages, oldest, key=_sent_at), bisect_left(messages, latest, key=_sent_at))


def _sent_at(message: Message) -> Decimal:
    return Decimal(message.ts)


def _parse_ts(value: object, error: str) -> Decimal:
    try:
        return Decimal(str(value)).max(0)
    except InvalidOperation:
        raise SlackError(error) from None


# Methods whose scope or rate depends on the channel check it themselves.
METHODS = {
    "auth.test": Method(_auth_test),
    "chat.postMessage": Method(messages.post_message, "chat:write"),
    "chat.update": Method(messages.update, "chat:write", 3),
    "chat.postEphemeral": Method(messages.post_ephemeral, "chat:write", 4),
    "views.open": Method(interactions.open_modal, tier=4),
    "views.update": Method(interactions.update_view, tier=4),
    "views.publish": Method(interactions.publish_home, tier=4),
    "users.info": Method(_user_info, "users:read", 4),
    "users.lookupByEmail": Method(_user_by_email, "users:read.email", 3),
    "users.list": Method(_list_users, "users:read", 2),
    "usergroups.list": Method(_list_groups, "usergroups:read", 2),
    "usergroups.users.list": Method(_group_members, "usergroups:read", 2),
    "conversations.open": Method(_open_direct, "im:write", 3),
    "conversations.info": Method(_channel_info, tier=3),
    "conversations.history": Method(_history, tier=3),
    "conversations.replies": Method(_replies, tier=3),
    "files.getUploadURLExternal": Method(_start_upload, "files:write", 4),
    "files.completeUploadExternal": Method(_complete_upload, "files:write", 4),
}
