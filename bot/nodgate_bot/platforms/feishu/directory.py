"""Feishu's word on its people, departments and user groups. It is asked when an answer is needed, and never polled."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from nodgate_bot.platforms.feishu.client import MISSING_SCOPE, FeishuClient, Json, RateLimited, Refused, segment
from nodgate_engine.errors import TryLater, Unavailable
from nodgate_engine.people import Address, AddressKind
from nodgate_engine.ports import AccountStatus

T = TypeVar("T")

ROOT = "0"
"""The department that holds the whole organisation."""
STATUS_SCOPE = "contact:user.employee:readonly"

# What does not exist, belongs to another app or tenant, or lies outside the app's contacts range.
_NO_SUCH_USER = (41012, 41050, 99992351, 99992361)
_NO_SUCH_DEPARTMENT = (40004, 40014, 99992357, 99992379, 99992380)
_NO_SUCH_GROUP = (42002, 42009)
_TOO_LARGE_TO_LIST_AT_ONCE = (40162, 43010)
_OPEN_IDS: dict[str, Any] = {"user_id_type": "open_id", "department_id_type": "open_department_id"}
_AT_ONCE = 4
_MOST_PAUSES = 3
# Each request lists its departments anew, against the tenant's monthly quota. A larger one is left whole.
_MOST_DEPARTMENTS = 100
_MOST_PEOPLE = 1000

# Seconds. A tap must be answered within three. A long list may outlast that, and is then cached for the next tap.
_FOR_ONE = 2.0
_FOR_A_LIST = 15.0
_LONGEST_PAUSE = 1.0


class Contacts:
    """The contacts API. None is what the app cannot see. Each method raises TryLater or Refused."""

    def __init__(self, api: FeishuClient) -> None:
        self._api = api

    async def user(self, open_id: str) -> Json | None:
        asking = _paced(partial(self._api.call, "GET", f"contact/v3/users/{segment(open_id)}", None, **_OPEN_IDS))
        return _record(await _unless(_NO_SUCH_USER, asking), "user")

    async def open_id_for(self, email: str) -> str | None:
        """It does not find a mailbox of Feishu's own, nor someone who has left."""
        data = await self._api.call(
            "POST", "contact/v3/users/batch_get_id", {"emails": [email]}, user_id_type="open_id"
        )
        return next((str(each["user_id"]) for each in data.get("user_list") or () if each.get("user_id")), None)

    async def department(self, id_: str) -> Json | None:
        """By its open id, or by the id that the admin console shows."""
        kind = "open_department_id" if is_open_department(id_) else "department_id"
        asking = self._api.call("GET", f"contact/v3/departments/{segment(id_)}", department_id_type=kind)
        return _record(await _unless(_NO_SUCH_DEPARTMENT, asking), "department")

    async def open_department(self, id_: str) -> str | None:
        if is_open_department(id_):
            return id_
        return (await self.department(id_) or {}).get("open_department_id")

    async def departments_below(self, top: str) -> list[Json] | None:
        """However deep."""
        path = f"contact/v3/departments/{segment(top)}/children"
        try:
            return await self._list(_NO_SUCH_DEPARTMENT, path, page_size=50, fetch_child="true", **_OPEN_IDS)
        except Refused as refusal:
            if refusal.code not in _TOO_LARGE_TO_LIST_AT_ONCE:
                raise
        found = []
        for child in await self._list(_NO_SUCH_DEPARTMENT, path, page_size=50, **_OPEN_IDS) or ():
            found += [child, *(await self.departments_below(child["open_department_id"]) or ())]
        return found

    async def users_directly_in(self, department: str, most: int | None = None) -> list[Json] | None:
        path = "contact/v3/users/find_by_department"
        return await self._list(
            _NO_SUCH_DEPARTMENT, path, most=most, department_id=department, page_size=50, **_OPEN_IDS
        )

    async def users_from(self, top: str) -> list[Json] | None:
        """Those in a department and in all below it. None if that is too much to list."""
        departments = [top, *(each["open_department_id"] for each in await self.departments_below(top) or ())]
        if len(departments) > _MOST_DEPARTMENTS:
            return None
        staff_of = partial(self.users_directly_in, most=_MOST_PEOPLE + 1)
        found: list[Json] = []
        for start in range(0, len(departments), _AT_ONCE):
            for users in await asyncio.gather(*map(staff_of, departments[start : start + _AT_ONCE])):
                found += users or ()
            if len(found) > _MOST_PEOPLE:
                return None
        return found

    async def group(self, id_: str) -> Json | None:
        asking = self._api.call("GET", f"contact/v3/group/{segment(id_)}")
        return _record(await _unless(_NO_SUCH_GROUP, asking), "group")

    async def group_members(self, id_: str) -> tuple[list[str], list[str]] | None:
        """The open ids of its people and of its departments. One call lists only one kind."""
        path = f"contact/v3/group/{segment(id_)}/member/simplelist"
        found = []
        for kind in ("user", "department"):
            listed = await self._list(
                _NO_SUCH_GROUP, path, "memberlist", member_type=kind, member_id_type="open_id", page_size=100
            )
            if listed is None:
                return None
            found.append([str(each["member_id"]) for each in listed])
        return found[0], found[1]

    async def range(self) -> dict[str, list[str]]:
        """The `user_ids`, `department_ids` and `group_ids` at the top of the app's contacts range."""
        found: dict[str, list[str]] = {"user_ids": [], "department_ids": [], "group_ids": []}
        async for page in self._api.whole_pages("contact/v3/scopes", page_size=100, **_OPEN_IDS):
            for field, ids in found.items():
                ids += map(str, page.get(field) or ())
        return found

    async def _list(
        self, absent: tuple[int, ...], path: str, field: str = "items", most: int | None = None, **query: Any
    ) -> list[Json] | None:
        async def read() -> list[Json]:
            items = []
            async for item in self._api.pages(path, field, **query):
                items.append(item)
                if len(items) == most:
                    break
            return items

        return await _unless(absent, _paced(read))


class FeishuDirectory:
    def __init__(self, api: FeishuClient) -> None:
        self._api = api
        self._contacts = Contacts(api)

    async def account_status(self, account: str) -> AccountStatus:
        user = await _within(_FOR_ONE, self._contacts.user(Address.of(account).id))
        return AccountStatus("unknown") if user is None else status_of(user)

    async def members(self, group: str) -> frozenset[str]:
        """A department is left whole, as each person's own record names theirs."""
        _, kind, id_ = Address.of(group)
        if kind == "department":
            open_id = await _within(_FOR_ONE, self._contacts.open_department(id_))
            return _addresses("department", [open_id] if open_id else [])
        listed = await _within(_FOR_A_LIST, self._contacts.group_members(id_))
        people, departments = listed or ([], [])
        return _addresses("", people) | _addresses("department", departments)

    async def subgroups(self, group: str) -> frozenset[str]:
        below = await _within(_FOR_A_LIST, self._contacts.departments_below(Address.of(group).id))
        return _addresses("department", (each["open_department_id"] for each in below or ()))

    async def active_members(self, group: str) -> frozenset[str]:
        """Feishu cannot post to a department, so each of its people gets a card of their own."""
        staff = await _within(_FOR_A_LIST, self._contacts.users_from(Address.of(group).id))
        if staff is None:
            return frozenset([group])
        return _addresses("", (user["open_id"] for user in staff if status_of(user).status == "active"))

    async def name_of(self, address: str) -> str:
        return str((await _within(_FOR_ONE, self._described(Address.of(address))) or {}).get("name") or "")

    async def _described(self, address: Address) -> Json | None:
        if address.kind == "department":
            return await self._contacts.department(address.id)
        if address.kind == "group":
            return await self._contacts.group(address.id)
        if address.id.startswith("oc_"):
            return await if_in_scope(self._api.call("GET", f"im/v1/chats/{segment(address.id)}"))
        return await self._contacts.user(address.id)


def status_of(user: Mapping[str, Any]) -> AccountStatus:
    """From one of Feishu's user records. Raises Unavailable if it does not say."""
    flags = user.get("status")
    if not isinstance(flags, dict) or not flags:
        fix = f"give the app the scope {STATUS_SCOPE}, then publish a new version of the app"
        raise Unavailable(f"Feishu does not say whether people are active; {fix}")
    name = str(user.get("name") or "")
    if any(flags.get(each) for each in ("is_frozen", "is_resigned", "is_exited")):
        return AccountStatus("deactivated", name=name)
    if flags.get("is_activated") is not True or flags.get("is_unjoin"):
        return AccountStatus("never-activated", name=name)
    return AccountStatus("active", _addresses("department", [ROOT, *(user.get("department_ids") or ())]), name)


def is_open_department(id_: str) -> bool:
    return id_ == ROOT or id_.startswith("od-")


async def if_in_scope(asking: Awaitable[T]) -> T | None:
    """For what can be done without."""
    return await _unless((MISSING_SCOPE,), asking)


def _record(data: Json | None, field: str) -> Json | None:
    """A success without its record must not pass for an absence, which can mark a person as gone."""
    if data is None:
        return None
    if not isinstance(data.get(field), dict):
        raise TryLater(f"Feishu's answer holds no {field}")
    return dict(data[field])


async def _paced(ask: Callable[[], Awaitable[T]]) -> T:
    """Looking up a large group can pass the limit for one second, which is worth waiting out."""
    for _ in range(_MOST_PAUSES):
        try:
            return await ask()
        except RateLimited as limit:
            if not limit.after or limit.after > _LONGEST_PAUSE:
                raise
            await asyncio.sleep(limit.after)
    return await ask()


async def _unless(absent: tuple[int, ...], asking: Awaitable[T]) -> T | None:
    try:
        return await asking
    except Refused as refusal:
        if refusal.code in absent:
            return None
        raise


async def _within(seconds: float, asking: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(asking, seconds)
    except (TryLater, Refused, TimeoutError) as error:
        raise Unavailable(str(error) or "Feishu's contacts did not answer in time") from None


def _addresses(kind: AddressKind, ids: Iterable[object]) -> frozenset[str]:
    return frozenset(str(Address("feishu", kind, str(each))) for each in ids)
