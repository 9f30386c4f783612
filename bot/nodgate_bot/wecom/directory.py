"""WeCom's word on its members, tags and departments."""

import asyncio
from typing import Any, Literal

from nodgate_bot.wecom import codes
from nodgate_bot.wecom.app_api import AppApi, Refused
from nodgate_engine.errors import TryLater, Unavailable
from nodgate_engine.ports import Standing

# A tap must be answered within five seconds.
_PATIENCE = 3.0
_STATUSES: dict[object, Literal["active", "never-activated"]] = {1: "active", 4: "never-activated"}


class WeComDirectory:
    def __init__(self, api: AppApi) -> None:
        self._api = api

    async def standing(self, account: str) -> Standing:
        userid = account.partition(":")[2]
        if "/" in userid:  # `CorpId/userid` is a member of a linked company
            return Standing("outsider")
        member = await self._ask("user/get", codes.NO_SUCH_MEMBER, userid=userid)
        if member is None:
            return Standing("unknown")
        departments = frozenset(f"wecom-department:{each}" for each in member.get("department") or ())
        return Standing(_STATUSES.get(member.get("status")) or "deactivated", departments)

    async def members(self, group: str) -> frozenset[str]:
        if group.startswith("wecom-department:"):
            return frozenset([group])  # known from each member's own record
        tag = await self._ask("tag/get", codes.NO_SUCH_TAG, tagid=group.partition(":")[2]) or {}
        people = (f"wecom:{member['userid']}" for member in tag.get("userlist") or ())
        return frozenset([*people, *(f"wecom-department:{each}" for each in tag.get("partylist") or ())])

    async def _ask(self, path: str, absent: tuple[int, ...], **query: str) -> dict[str, Any] | None:
        try:
            async with asyncio.timeout(_PATIENCE):
                return await self._api.call(path, None, **query)
        except (TryLater, Refused, TimeoutError) as error:
            if isinstance(error, Refused) and error.code in absent:
                return None
            raise Unavailable(str(error) or f"WeCom did not answer {path} in time") from None
