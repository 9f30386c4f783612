"""Posting and changing messages: the chat.* methods, incoming webhooks and response URLs."""

import json

from nodgate_bot.sandbox.server import Answer, Json
from nodgate_bot.sandbox.slack.block_kit import message_blocks
from nodgate_bot.sandbox.slack.text import cut_text, nodes, text_length
from nodgate_bot.sandbox.slack.wire import RateLimited, SlackError, flag, invalid, required, structured
from nodgate_bot.sandbox.slack.workspace import BOT_USER_ID, Channel, Message, ResponseUrl, Workspace

ADVISED_TEXT_LENGTH = 4000
CUT_TEXT_LENGTH = 40_000
MAX_METADATA_BYTES = 4000

RESPONSE_URL_USES = 5
RESPONSE_URL_SECONDS = 30 * 60
_STATUSES = {
    "action_prohibited": 403,
    "invalid_token": 403,
    "no_service": 404,
    "channel_not_found": 404,
    "channel_is_archived": 404,
    "expired_url": 404,
    "used_url": 404,
}


def post_message(workspace: Workspace, arguments: Json) -> Json:
    channel = _destination(workspace, required(arguments, "channel"))
    workspace.throttle(workspace.channel_rate, channel.id)
    workspace.throttle(workspace.posting_rate, "")
    message = workspace.publish(_compose(workspace, channel.id, arguments))
    return {"channel": channel.id, "ts": message.ts, "message": message.to_wire()}


def post_ephemeral(workspace: Workspace, arguments: Json) -> Json:
    channel = _destination(workspace, required(arguments, "channel"))
    user = workspace.users.get(required(arguments, "user"))
    if user is None or user.deleted or (channel.people is not None and user.id not in channel.people):
        raise SlackError("user_not_in_channel")
    return {"message_ts": workspace.publish(_compose(workspace, channel.id, arguments, user.id)).ts}


def update(workspace: Workspace, arguments: Json) -> Json:
    channel = workspace.find_channel(required(arguments, "channel"))
    message = workspace.posted.get((channel.id, required(arguments, "ts")))
    if message is None or message.deleted:
        raise SlackError("message_not_found")
    if message.user != BOT_USER_ID:
        raise SlackError("cant_update_message")
    if channel.archived:
        raise SlackError("is_inactive")
    if text_length(str(arguments.get("text") or "")) > ADVISED_TEXT_LENGTH:
        raise SlackError("msg_too_long")
    draft = _compose(workspace, channel.id, arguments)
    message.edit(draft.text or message.text, draft.blocks)
    message.links_bare_text = draft.links_bare_text
    if arguments.get("metadata") is not None:
        message.metadata = draft.metadata
    return {"channel": channel.id, "ts": message.ts, "text": message.text, "message": message.to_wire()}


def post_to_webhook(workspace: Workspace, channel_id: str | None, body: Json | None) -> Answer:
    if channel_id is None:
        return refusal("no_service")
    if channel_id not in workspace.channels:
        return refusal("channel_not_found")
    if workspace.channels[channel_id].archived:
        return refusal("channel_is_archived")
    if body is None:
        return refusal("invalid_payload")
    try:
        workspace.throttle(workspace.channel_rate, channel_id)
        workspace.publish(_compose(workspace, channel_id, body))
    except RateLimited as limited:
        return Answer("rate_limited", 429, limited.headers)
    except SlackError as error:
        return refusal(error.code)
    return Answer("ok")


def post_to_response_url(workspace: Workspace, key: str, body: Json | None) -> Answer:
    target = workspace.response_urls.get(key)
    if target is None or workspace.now() - target.issued_at > RESPONSE_URL_SECONDS:
        return refusal("expired_url")
    if target.uses >= RESPONSE_URL_USES:
        return refusal("used_url")
    if body is None:
        return refusal("invalid_payload")
    target.uses += 1
    try:
        respond(workspace, target, body)
    except SlackError as error:
        return refusal(error.code)
    return Answer("ok")


def respond(workspace: Workspace, target: ResponseUrl, body: Json) -> None:
    """Apply the app's answer to a tap or a slash command."""
    original = target.original
    if original and body.get("delete_original"):
        workspace.delete(original)
        if not body.get("text") and not body.get("blocks"):
            return
    only_for = None if body.get("response_type") == "in_channel" else target.user
    message = _compose(workspace, target.channel, body, only_for)
    # Silence about `replace_original` overwrites the clicked message, even with an "ephemeral" reply.
    if original and not original.deleted and body.get("replace_original") not in (False, "false"):
        original.edit(message.text, message.blocks)
    else:
        workspace.publish(message)


def refusal(code: str) -> Answer:
    """An error as a webhook or a response URL words it: plain text, with an HTTP status."""
    return Answer(code, _STATUSES.get(code, 400))


def _compose(workspace: Workspace, channel: str, arguments: Json, only_for: str | None = None) -> Message:
    """Validate a message without publishing it."""
    blocks = structured(arguments, "blocks", "invalid_blocks_format")
    blocks = [] if blocks is None else message_blocks(blocks, workspace.warnings)
    _require_own_images(workspace, blocks)
    text = str(arguments.get("text") or "")
    if not text and not blocks:
        raise SlackError("no_text")
    if not text:
        workspace.warnings.append("blocks without text leave notifications and screen readers empty")
    if arguments.get("attachments"):
        workspace.warnings.append("legacy attachments are not simulated and were dropped")
    if text_length(text) > CUT_TEXT_LENGTH:
        workspace.warnings.append(f"text of {text_length(text)} characters was cut at {CUT_TEXT_LENGTH}")
        text = cut_text(text, CUT_TEXT_LENGTH)
    elif text_length(text) > ADVISED_TEXT_LENGTH:
        workspace.warnings.append(f"text of {text_length(text)} characters is too long to update")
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


def _require_own_images(workspace: Workspace, blocks: list[Json]) -> None:
    """An image block may show only a finished upload that is a picture."""
    images = {file.id for file in workspace.files if file.media_type}
    for node in nodes(blocks):
        if "slack_file" in node and str(node["slack_file"].get("id")) not in images:
            raise invalid("invalid_blocks", ["invalid slack file"])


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
