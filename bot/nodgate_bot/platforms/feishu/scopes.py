"""The scopes that the app needs, and how doctor finds those that it lacks.

Feishu lets a wider scope stand in for a narrower one, so each is tried by a call, which changes nothing.
"""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import aiohttp

from nodgate_bot.platforms.feishu.client import MISSING_SCOPE, FeishuClient, Json, Refused
from nodgate_bot.platforms.feishu.directory import STATUS_SCOPE, Contacts

SEND = "im:message:send_as_bot"
CHATS = "im:chat:readonly"
TENANT = "tenant:tenant:readonly"
CONTACTS = "contact:contact.base:readonly"
STATUS = STATUS_SCOPE
_UPLOADS = "im:resource"
_GROUPS = "contact:group:readonly"
_BY_EMAIL = "contact:user.id:readonly"
_DEPARTMENT_NAMES = "contact:department.base:readonly"
_APP_BARRED = (99991401, 99991403, 99991662, 99991673)
"""By its IP allowlist, by the quota, or by being switched off."""
_PEOPLE_TRIED = 5


class Scope(NamedTuple):
    loss: str
    """What does not work without it."""
    is_needed: bool = False
    group_kind: str = ""
    """It is needed once a policy names a group of this kind."""
    field: str = ""
    """What it adds to every person's record."""


SCOPES = {
    SEND: Scope("it cannot post a card", is_needed=True),
    _UPLOADS: Scope("it cannot send a file or a picture"),
    CHATS: Scope("doctor can neither check nor find a group"),
    TENANT: Scope("it cannot tell colleagues from outsiders, and no tap counts", is_needed=True),
    CONTACTS: Scope("it cannot look anyone up, and no tap counts", is_needed=True),
    STATUS: Scope("it cannot tell who is active, and no tap counts", is_needed=True, field="status"),
    "contact:user.base:readonly": Scope("people are shown by id", field="name"),
    "contact:user.department:readonly": Scope(
        "nobody counts as a member of a department", group_kind="department", field="department_ids"
    ),
    "contact:user.employee_id:readonly": Scope(
        "`doctor --find` misses those who are in the contacts range by themselves", field="user_id"
    ),
    # Not everyone has an address, so only an import can notice that this one is missing.
    "contact:user.email:readonly": Scope("`nodgate people import` is not told people's addresses"),
    _BY_EMAIL: Scope("`nodgate people import` cannot look up an address"),
    _DEPARTMENT_NAMES: Scope("departments are shown by id"),
    _GROUPS: Scope("nobody counts as a member of a user group", group_kind="group"),
}


async def lacking(api: FeishuClient, people: Sequence[str]) -> list[str]:
    """`people` holds open ids whose records may show which fields are hidden. Raises TryLater or Refused."""
    contacts = Contacts(api)
    calls: dict[str, Callable[[], Awaitable[object]]] = {
        SEND: lambda: _send_nothing(api, f"ou_{secrets.token_hex(16)}"),
        _UPLOADS: lambda: api.upload("im/v1/images", _empty_image),
        CHATS: lambda: api.call("GET", "im/v1/chats", page_size=1),
        TENANT: api.tenant,
        CONTACTS: contacts.range,
        _BY_EMAIL: lambda: contacts.open_id_for("nobody@example.com"),
        _GROUPS: lambda: contacts.group_members(secrets.token_hex(8)),
    }
    missing = {name for name, call in calls.items() if await _refusal_of(call()) == MISSING_SCOPE}
    if CONTACTS not in missing:
        missing |= await _hidden_fields(contacts, people)
    return [name for name in SCOPES if name in missing]


async def refusal_of_empty_message(api: FeishuClient, open_id: str) -> int | None:
    """It is always refused, and the code may say what else stands in the way."""
    return await _refusal_of(_send_nothing(api, open_id))


async def _hidden_fields(contacts: Contacts, people: Sequence[str]) -> set[str]:
    """Feishu leaves out a field whose scope is missing, and says nothing."""
    tops = await contacts.range()
    departments = tops["department_ids"][:1]
    missing = set()
    if user := await _someone(contacts, [*people, *tops["user_ids"]], departments):
        missing = {name for name, scope in SCOPES.items() if scope.field and scope.field not in user}
    for each in departments:
        if (department := await contacts.department(each)) and "name" not in department:
            missing.add(_DEPARTMENT_NAMES)
    return missing


async def _someone(contacts: Contacts, people: Sequence[str], departments: Sequence[str]) -> Json | None:
    for open_id in people[:_PEOPLE_TRIED]:
        if (user := await contacts.user(open_id)) and not user.get("status", {}).get("is_resigned"):
            return user
    for department in departments:
        if staff := await contacts.users_directly_in(department):
            return staff[0]
    return None


async def _refusal_of(call: Awaitable[object]) -> int | None:
    try:
        await call
    except Refused as refusal:
        if refusal.code in _APP_BARRED:
            raise
        return refusal.code
    return None


async def _send_nothing(api: FeishuClient, open_id: str) -> None:
    body = {"receive_id": open_id, "msg_type": "text", "content": "not JSON, so that it is never delivered"}
    await api.call("POST", "im/v1/messages", body, receive_id_type="open_id")


def _empty_image() -> aiohttp.MultipartWriter:
    form = aiohttp.MultipartWriter("form-data")
    form.append("message").set_content_disposition("form-data", name="image_type")
    form.append(b"").set_content_disposition("form-data", name="image", filename="empty.png")
    return form
