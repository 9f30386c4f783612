"""The chat.* methods."""

import json

from ..wire import Json
from .arguments import flag, required, structured
from .block_kit import message_blocks
from .errors import SlackError
from .model import BOT_USER_ID, Channel, Message
from .text import cut, length
from .workspace import Workspace

ADVISED_TEXT_LENGTH = 4000
CUT_TEXT_LENGTH = 40_000
MAX_METADATA_BYTES = 4000


def post_message(workspace: Workspace, arguments: Json) -> Json:
    channel = _destination(workspace, required(arguments, "channel"))
    workspace.throttle(workspace.channel_rate, channel.id)
    workspace.throttle(workspace.posting_rate, "")
    message = workspace.publish(compose(workspace, channel.id, arguments))
    return {"channel": channel.id, "ts": message.ts, "message": message.to_wire()}


def post_ephemeral(workspace: Workspace, arguments: Json) -> Json:
    channel = _destination(workspace, required(arguments, "channel"))
    user = workspace.users.get(required(arguments, "user"))
    if user is None or user.deleted or (channel.people is not None and user.id not in channel.people):
        raise SlackError("user_not_in_channel")
    return {"message_ts": workspace.publish(compose(workspace, channel.id, arguments, user.id)).ts}


def update(workspace: Workspace, arguments: Json) -> Json:
    channel = workspace.find_channel(required(arguments, "channel"))
    message = workspace.posted.get((channel.id, required(arguments, "ts")))
    if message is None or message.deleted:
        raise SlackError("message_not_found")
    if message.user != BOT_USER_ID:
        raise SlackError("cant_update_message")
    if channel.archived:
        raise SlackError("is_inactive")
    if length(str(arguments.get("text") or "")) > ADVISED_TEXT_LENGTH:
        raise SlackError("msg_too_long")
    draft = compose(workspace, channel.id, arguments)
    message.edit(draft.text or message.text, draft.blocks)
    message.links_bare_text = draft.links_bare_text
    if arguments.get("metadata") is not None:
        message.metadata = draft.metadata
    return {"channel": channel.id, "ts": message.ts, "text": message.text, "message": message.to_wire()}


def compose(workspace: Workspace, channel: str, arguments: Json, only_for: str | None = None) -> Message:
    """Validate a message without publishing it."""
    blocks = structured(arguments, "blocks", "invalid_blocks_format")
    blocks = [] if blocks is None else message_blocks(blocks, workspace.warnings)
    text = str(arguments.get("text") or "")
    if not text and not blocks:
        raise SlackError("no_text")
    if not text:
        workspace.warnings.append("blocks without text leave notifications and screen readers empty")
    if arguments.get("attachments"):
        workspace.warnings.append("legacy attachments are not simulated and were dropped")
    if length(text) > CUT_TEXT_LENGTH:
        workspace.warnings.append(f"text of {length(text)} characters was cut at {CUT_TEXT_LENGTH}")
        text = cut(text, CUT_TEXT_LENGTH)
    elif length(text) > ADVISED_TEXT_LENGTH:
        workspace.warnings.append(f"text of {length(text)} characters is too long to update")
    return Message(
        channel,
        workspace.new_ts(),
        text,
        blocks,
        _metadata(arguments),
        thread_ts=str(arguments.get("thread_ts") or "") or None,
        only_for=only_for,
        links_bare_text=arguments.get("parse") != "none",
        links_names=flag(arguments, "link_names", False) or arguments.get("parse") == "full",
        unfurls=flag(arguments, "unfurl_links", True) or flag(arguments, "unfurl_media", True),
    )


def _destination(workspace: Workspace, target: str) -> Channel:
    if user := workspace.users.get(target):
        if user.deleted or user.bot:
            raise SlackError("channel_not_found")
        return workspace.direct_channel(target)
    if target.startswith("#"):
        target = next((each.id for each in workspace.channels.values() if each.name == target[1:]), target)
    channel = workspace.find_channel(target)
    if channel.archived:
        raise SlackError("is_archived")
    if not channel.member and "chat:write.public" not in workspace.scopes:
        raise SlackError("not_in_channel")
    return channel


def _metadata(arguments: Json) -> Json | None:
    metadata = structured(arguments, "metadata", "invalid_metadata_format")
    if metadata is None or metadata == {}:
        return None
    if not isinstance(metadata, dict):
        raise SlackError("invalid_metadata_format")
    if not isinstance(metadata.get("event_type"), str) or not isinstance(metadata.get("event_payload"), dict):
        raise SlackError("invalid_metadata_schema")
    if len(json.dumps(metadata)) > MAX_METADATA_BYTES:
        raise SlackError("metadata_too_large")
    return metadata
