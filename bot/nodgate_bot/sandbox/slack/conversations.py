"""The conversations.* methods."""

from bisect import bisect_left, bisect_right
from decimal import Decimal, InvalidOperation

from ..wire import Json
from .arguments import flag, integer, required
from .errors import SlackError
from .model import Channel, Message
from .workspace import Workspace


def open_direct(workspace: Workspace, arguments: Json) -> Json:
    user = workspace.users.get(required(arguments, "users"))
    if user is None:
        raise SlackError("user_not_found")
    if user.deleted:
        raise SlackError("user_disabled")
    if user.team != workspace.team_id:
        raise SlackError("user_not_visible")
    return {"channel": {"id": workspace.direct_channel(user.id).id}}


def info(workspace: Workspace, arguments: Json) -> Json:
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


def history(workspace: Workspace, arguments: Json) -> Json:
    return _page(workspace, _readable(workspace, arguments).messages, arguments, newest_first=True)


def replies(workspace: Workspace, arguments: Json) -> Json:
    parent = workspace.posted.get((_readable(workspace, arguments).id, required(arguments, "ts")))
    if parent is None or parent.deleted:
        raise SlackError("thread_not_found")
    return _page(workspace, [parent, *parent.replies], arguments, newest_first=False)


def _readable(workspace: Workspace, arguments: Json) -> Channel:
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
        resume_at = _moment(cursor.removeprefix("next:"), "invalid_cursor")
        if newest_first:
            window = range(window.start, min(window.stop, bisect_right(messages, resume_at, key=_sent)))
        else:
            window = range(max(window.start, bisect_left(messages, resume_at, key=_sent)), window.stop)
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
    oldest = _moment(arguments.get("oldest") or 0, "invalid_ts_oldest")
    latest = _moment(arguments.get("latest") or "Infinity", "invalid_ts_latest")
    if flag(arguments, "inclusive"):
        return range(bisect_left(messages, oldest, key=_sent), bisect_right(messages, latest, key=_sent))
    return range(bisect_right(messages, oldest, key=_sent), bisect_left(messages, latest, key=_sent))


def _sent(message: Message) -> Decimal:
    return Decimal(message.ts)


def _moment(value: object, error: str) -> Decimal:
    try:
        return Decimal(str(value)).max(0)
    except InvalidOperation:
        raise SlackError(error) from None
