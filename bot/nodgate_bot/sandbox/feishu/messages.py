"""Sending, answering, changing and recalling messages."""

import re

from nodgate_bot.sandbox.feishu import cards
from nodgate_bot.sandbox.feishu.api import Endpoint, Request
from nodgate_bot.sandbox.feishu.tenant import BAD_PARAMETER, FeishuError, Message, Tenant, Upload, User
from nodgate_bot.sandbox.server import Json, json_object

CARD_SECONDS = 14 * 24 * 3600
UUID_SECONDS = 3600
MAX_UUID_LENGTH = 50
# Whether Feishu's KB is 1,000 bytes or 1,024 is unconfirmed. This is the stricter one.
MAX_CARD_BYTES = 30_000
SAFE_CARD_BYTES = 24_000
MAX_TEXT_BYTES = 150_000
PER_SECOND = 5
CARD_TOKEN_SECONDS = 1800
CARD_TOKEN_USES = 2

_PREFIXES = {"open_id": "ou_", "union_id": "on_", "chat_id": "oc_", "user_id": "", "email": ""}
_PERSONAL_DATA = re.compile(r"(?<!\d)1[3-9]\d{9}(?!\d)|\w@[\w-]+\.\w")


def send(tenant: Tenant, request: Request) -> Json:
    place = _place(tenant, request.query.get("receive_id_type"), request.body.get("receive_id"))
    return _post(tenant, request, place, None)


def reply(tenant: Tenant, request: Request) -> Json:
    parent = _own_message(tenant, request)
    return _post(tenant, request, parent.place, parent)


def patch(tenant: Tenant, request: Request) -> Json:
    message = _own_message(tenant, request)
    _update(tenant, message, _content(tenant, request, "interactive"))
    return {}


def update_with_token(tenant: Tenant, request: Request) -> Json:
    """The delayed update, which takes the token of a tap."""
    token = tenant.card_tokens.get(str(request.body.get("token")))
    if token is None or tenant.now() - token.issued_at > CARD_TOKEN_SECONDS:
        raise FeishuError(300030, "the token is invalid or has expired")
    if token.uses >= CARD_TOKEN_USES:
        raise FeishuError(300040, "the token has been used too often")
    _check_size(request, MAX_CARD_BYTES)
    _update(tenant, token.message, cards.checked(tenant, request.body.get("card")))
    token.uses += 1
    return {}


def edit_text(tenant: Tenant, request: Request) -> Json:
    message = _own_message(tenant, request)
    if (message.msg_type, request.body.get("msg_type")) != ("text", "text"):
        raise FeishuError(230054, "This operation is not supported for this message type")
    message.content = _content(tenant, request, "text")
    return _described(message)


def recall(tenant: Tenant, request: Request) -> Json:
    message = _own_message(tenant, request)
    if tenant.now() - message.sent_at > tenant.recall_seconds:
        raise FeishuError(230009, "Message has expired when recall message")
    message.recalled = True
    return {}


def _post(tenant: Tenant, request: Request, place: str, parent: Message | None) -> Json:
    uuid = request.body.get("uuid", "")
    if not isinstance(uuid, str) or len(uuid) > MAX_UUID_LENGTH:
        raise FeishuError(BAD_PARAMETER, f"uuid must be a string of at most {MAX_UUID_LENGTH} characters")
    first = tenant.by_uuid.get(uuid)
    if first and tenant.now() - first.sent_at < UUID_SECONDS:
        return _described(first)
    _require_reachable(tenant, place)
    kind = str(request.body.get("msg_type"))
    content = _content(tenant, request, kind)
    file = _attachment(tenant, kind, content)
    chat_id = place if place in tenant.chats else f"oc_with_{place}"
    message = Message(tenant.new_id("om_"), place, chat_id, kind, content, tenant.now(), file=file)
    if place in tenant.chats and not tenant.chats[place].allows_at_all and "all" in message.pinged:
        raise FeishuError(230018, "These operations are NOT allowed at current group settings")
    _limit_rate(tenant, place)
    if parent:
        message.parent_id = parent.message_id
        message.in_thread = request.body.get("reply_in_thread") is True
    tenant.sent[message.message_id] = message
    if uuid:
        tenant.by_uuid[uuid] = message
    return _described(message)


def _update(tenant: Tenant, message: Message, card: Json) -> None:
    if not message.card:
        raise FeishuError(BAD_PARAMETER, "This message is NOT a card")
    if tenant.now() - message.sent_at > CARD_SECONDS:
        raise FeishuError(230031, "Message can only be updated within 14 days")
    if not all(each.get("config", {}).get("update_multi") for each in (message.card, card)):
        raise FeishuError(BAD_PARAMETER, "config.update_multi must be true, before and after")
    if message.place in tenant.chats:
        _require_bot_in(tenant, message.place)
    if message.open_taps:
        raise cards.locked()
    _limit_rate(tenant, message.message_id)
    message.replace_card(card)


def _described(message: Message) -> Json:
    described = {
        "message_id": message.message_id,
        "chat_id": message.chat_id,
        "msg_type": message.msg_type,
        "create_time": str(int(message.sent_at * 1000)),
    }
    return described | ({"parent_id": message.parent_id} if message.parent_id else {})


def _own_message(tenant: Tenant, request: Request) -> Message:
    message = tenant.sent.get(request.path["message_id"])
    if message is None:
        raise FeishuError(230110, "Action unavailable as the message has been deleted")
    if message.recalled:
        raise FeishuError(230011, "The message was withdrawn")
    return message


def _place(tenant: Tenant, kind: str | None, given: object) -> str:
    """The id of the chat, or the open id of the person."""
    if kind not in _PREFIXES:
        raise FeishuError(99992402, "field validation failed: receive_id_type is required")
    if isinstance(given, str) and given and given.startswith(_PREFIXES[kind]):
        if kind == "chat_id":
            return given
        for user in tenant.users.values():
            is_ours = user.tenant_key == tenant.tenant_key
            if getattr(user, kind) == given and (is_ours or kind == "open_id"):
                if kind == "user_id":
                    tenant.require_scope("contact:user.employee_id:readonly")
                return user.open_id
    raise FeishuError(230034, "The receive_id is invalid")


def _require_reachable(tenant: Tenant, place: str) -> None:
    if not tenant.bot_enabled:
        raise FeishuError(230006, "Bot ability is not activated")
    if place in tenant.users:
        _require_available(tenant, tenant.users[place])
        return
    _require_bot_in(tenant, place)
    if tenant.chats[place].external and not tenant.shares_outside:
        raise FeishuError(230027, "Lack of necessary permissions: the chat is external")
    if tenant.chats[place].muted:
        raise FeishuError(230035, "Send Message Permission deny")


def _require_bot_in(tenant: Tenant, chat_id: str) -> None:
    chat = tenant.chats.get(chat_id)
    if chat is None:
        raise FeishuError(230034, "The receive_id is invalid")
    if chat.dissolved:
        raise FeishuError(232009, "The chat has been dissolved")
    if not chat.has_bot:
        raise FeishuError(230002, "Bot/User can NOT be out of the chat")


def _require_available(tenant: Tenant, user: User) -> None:
    if user.tenant_key != tenant.tenant_key:
        raise FeishuError(230038, "Cross tenant p2p chat operate forbid")
    if user.is_resigned:
        raise FeishuError(230029, "User has resigned")
    if not user.available or user.is_exited:
        raise FeishuError(230013, "Bot has NO availability to this user")
    if user.opted_out:
        raise FeishuError(230053, "The user has stopped the bot from sending messages")


def _content(tenant: Tenant, request: Request, kind: str) -> Json:
    written = request.body.get("content")
    if not isinstance(written, str):
        raise FeishuError(BAD_PARAMETER, "content must be a string that holds JSON")
    _check_size(request, MAX_TEXT_BYTES if kind == "text" else MAX_CARD_BYTES)
    parsed = json_object(written)
    if kind == "interactive":
        content = cards.checked(tenant, parsed)
        if len(request.raw) > SAFE_CARD_BYTES:
            tenant.warnings.append(
                f"a card of {len(request.raw)} bytes may pass the limit once its styles are expanded"
            )
    else:
        name = {"text": "text", "file": "file_key", "image": "image_key"}.get(kind)
        if name is None or parsed is None or not isinstance(parsed.get(name), str) or not parsed[name]:
            raise FeishuError(BAD_PARAMETER, f"invalid msg_type or content: {kind}")
        content = parsed
    if tenant.filters_data_loss and _PERSONAL_DATA.search(Message("", "", "", kind, content, 0).text):
        raise FeishuError(230028, "The messages do NOT pass the audit")
    return content


def _attachment(tenant: Tenant, kind: str, content: Json) -> Upload | None:
    if kind not in ("file", "image"):
        return None
    upload = (tenant.files if kind == "file" else tenant.images).get(content[f"{kind}_key"])
    if upload is None:
        raise FeishuError(230017, "Bot is NOT the owner of the resource")
    return upload


def _check_size(request: Request, limit: int) -> None:
    if len(request.raw) > limit:
        raise FeishuError(230025, "The length of the message content reaches its limit")


def _limit_rate(tenant: Tenant, key: str) -> None:
    if tenant.wait_for_room(key, PER_SECOND, 1):
        raise FeishuError(230020, "This operation triggers the frequency limit")


_SCOPE = "im:message:send_as_bot"
ENDPOINTS = [
    Endpoint("send", "POST", "im/v1/messages", send, _SCOPE),
    Endpoint("reply", "POST", "im/v1/messages/{message_id}/reply", reply, _SCOPE),
    Endpoint("patch", "PATCH", "im/v1/messages/{message_id}", patch, _SCOPE),
    Endpoint("edit_text", "PUT", "im/v1/messages/{message_id}", edit_text, _SCOPE),
    Endpoint("recall", "DELETE", "im/v1/messages/{message_id}", recall, _SCOPE),
    Endpoint("delayed_update", "POST", "interactive/v1/card/update", update_with_token, _SCOPE),
]
