"""WeCom's word on its members, tags and departments."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from nodgate_bot.platforms.wecom.client import (
    NO_PERMISSION,
    NO_SUCH_DEPARTMENT,
    NO_SUCH_MEMBER,
    NO_SUCH_TAG,
    Refused,
    WeComClient,
)
from nodgate_engine.errors import TryLater, Unavailable
from nodgate_engine.people import Address, AddressKind
from nodgate_engine.ports import AccountStatus

# A tap must be answered within five seconds, and one from the robot takes a conversion and then a lookup.
_CONVERSION_TIMEOUT = 1.5
_LOOKUP_TIMEOUT = 3.0
_STATUSES: dict[object, Literal["active", "never-activated"]] = {1: "active", 4: "never-activated"}


class WeComDirectory:
    def __init__(self, api: WeComClient) -> None:
        self._api = api

    async def account_status(self, account: str) -> AccountStatus:
        userid = Address.of(account).id
        if "/" in userid:  # `CorpId/userid` is a member of a linked company
            return AccountStatus("outsider")
        member = await self._ask("user/get", NO_SUCH_MEMBER, userid=userid)
        return AccountStatus("unknown") if member is None else status_of(member)

    async def members(self, group: str) -> frozenset[str]:
        address = Address.of(group)
        if address.kind == "department":
            return frozenset([group])  # known from each member's own record
        tag = await self._ask("tag/get", NO_SUCH_TAG, tagid=address.id) or {}
        userids = [member["userid"] for member in tag.get("userlist") or ()]
        return _addresses("", userids) | _addresses("department", tag.get("partylist") or ())

    async def subgroups(self, group: str) -> frozenset[str]:
        return _addresses("department", await self.departments_from(Address.of(group).id))

    async def departments_from(self, top: str) -> dict[str, str]:
        """The names of a department and of all below it, by id. Empty if the app may not see it."""
        answer = await self._ask("department/list", (*NO_SUCH_DEPARTMENT, *NO_PERMISSION), id=top) or {}
        return {str(each["id"]): str(each.get("name") or "") for each in answer.get("department") or ()}

    async def name_of(self, address: str) -> str:
        _, kind, id_ = Address.of(address)
        if kind == "department":
            return (await self.departments_from(id_)).get(id_, "")
        if kind == "tag":
            return str((await self._ask("tag/get", NO_SUCH_TAG, tagid=id_) or {}).get("tagname") or "")
        return "" if kind else (await self.account_status(address)).name

    async def _ask(self, path: str, absent: tuple[int, ...], **query: str) -> dict[str, Any] | None:
        """None if WeCom refuses with one of the `absent` codes. Any other failure is Unavailable."""
        try:
            async with asyncio.timeout(_LOOKUP_TIMEOUT):
                return await self._api.call(path, None, **query)
        except (TryLater, Refused, TimeoutError) as error:
            if isinstance(error, Refused) and error.code in absent:
                return None
            raise Unavailable(str(error) or f"WeCom did not answer {path} in time") from None


def status_of(member: Mapping[str, Any]) -> AccountStatus:
    """From the answer to `user/get`."""
    departments = _addresses("department", member.get("department") or ())
    status: Literal["active", "never-activated", "deactivated"] = _STATUSES.get(member.get("status")) or "deactivated"
    return AccountStatus(status, departments, str(member.get("name") or ""))


class RobotMembers:
    """Who is behind the id that the robot reports, which is encrypted unless a super administrator created it."""

    def __init__(self, api: WeComClient, listed: Mapping[str, str]) -> None:
        self._api = api
        self._userids = dict(listed)

    async def userid(self, reported: str) -> str:
        """An id that WeCom cannot convert is taken as plain: it counts only if the directory knows it as a member."""
        if reported in self._userids:
            return self._userids[reported]
        try:
            async with asyncio.timeout(_CONVERSION_TIMEOUT):
                answer = await self._api.call("batch/openuserid_to_userid", {"open_userid_list": [reported]})
        except (TryLater, Refused, TimeoutError) as error:
            if isinstance(error, Refused) and error.code in NO_PERMISSION:
                return reported
            raise Unavailable(str(error) or "WeCom did not convert the robot's user id in time") from None
        for pair in answer.get("userid_list") or ():
            if pair.get("open_userid") == reported:
                self._userids[reported] = pair["userid"]
        # A failure is not remembered, as it ends once the app is made visible to the member.
        return self._userids.get(reported, reported)


def _addresses(kind: AddressKind, ids: Iterable[object]) -> frozenset[str]:
    return frozenset(str(Address("wecom", kind, str(each))) for each in ids)
