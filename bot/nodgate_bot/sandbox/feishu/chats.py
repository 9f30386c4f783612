"""What the app can read of its chats and of its own tenant."""

from nodgate_bot.sandbox.feishu.api import Endpoint, Request, page
from nodgate_bot.sandbox.feishu.tenant import Chat, FeishuError, Tenant
from nodgate_bot.sandbox.server import Json

_PAGE_SIZES = {"default": 20, "most": 100}


def list_chats(tenant: Tenant, request: Request) -> Json:
    joined = [chat for chat in tenant.chats.values() if chat.has_bot and not chat.dissolved]
    return page(request, [_described(tenant, chat) for chat in joined], **_PAGE_SIZES)


def get_chat(tenant: Tenant, request: Request) -> Json:
    return _described(tenant, _joined_chat(tenant, request))


def list_members(tenant: Tenant, request: Request) -> Json:
    users = [tenant.users[each] for each in _joined_chat(tenant, request).members]
    kind = request.query.get("member_id_type", "open_id")
    if kind not in ("open_id", "union_id", "user_id"):
        raise FeishuError(232001, "invalid member_id_type")
    if kind == "user_id":
        tenant.require_scope("contact:user.employee_id:readonly")
    members = [
        {"member_id_type": kind, "member_id": getattr(user, kind), "name": user.name, "tenant_key": user.tenant_key}
        for user in users
    ]
    # A page may be shorter than was asked for, and still not be the last.
    return page(request, members, **_PAGE_SIZES, short_by=1) | {"member_total": len(members)}


def get_tenant(tenant: Tenant, _: Request) -> Json:
    return {"tenant": {"name": "Example Ltd", "tenant_key": tenant.tenant_key}}


def _described(tenant: Tenant, chat: Chat) -> Json:
    return {"chat_id": chat.chat_id, "name": chat.name, "external": chat.external, "tenant_key": tenant.tenant_key}


def _joined_chat(tenant: Tenant, request: Request) -> Chat:
    chat = tenant.chats.get(request.path["chat_id"])
    if chat is None:
        raise FeishuError(232006, "Your request specifies a chat_id which is invalid")
    if chat.dissolved:
        raise FeishuError(232009, "The chat has been dissolved")
    if not chat.has_bot:
        raise FeishuError(232011, "Operator can NOT be out of the chat")
    if chat.external and not tenant.shares_outside:
        raise FeishuError(232033, "The operator does NOT have the authority to manage external chats")
    return chat


ENDPOINTS = [
    Endpoint("chats", "GET", "im/v1/chats", list_chats, "im:chat:readonly"),
    Endpoint("chat", "GET", "im/v1/chats/{chat_id}", get_chat, "im:chat:readonly"),
    Endpoint("chat_members", "GET", "im/v1/chats/{chat_id}/members", list_members, "im:chat:readonly"),
    Endpoint("tenant", "GET", "tenant/v2/tenant/query", get_tenant, "tenant:tenant:readonly"),
]
