"""Posting without a token: incoming webhooks, response URLs and the answer to a slash command."""

from ..wire import Answer, Json
from .chat import compose
from .errors import RateLimited, SlackError
from .model import ResponseUrl
from .workspace import Workspace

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


def refusal(code: str) -> Answer:
    return Answer(code, _STATUSES.get(code, 400))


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
        workspace.publish(compose(workspace, channel_id, body))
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
    original = target.original
    if original and body.get("delete_original"):
        workspace.delete(original)
        if not body.get("text") and not body.get("blocks"):
            return
    only_for = None if body.get("response_type") == "in_channel" else target.user
    message = compose(workspace, target.channel, body, only_for)
    # Silence about `replace_original` overwrites the clicked message, even with an "ephemeral" reply.
    if original and not original.deleted and body.get("replace_original") not in (False, "false"):
        original.edit(message.text, message.blocks)
    else:
        workspace.publish(message)
