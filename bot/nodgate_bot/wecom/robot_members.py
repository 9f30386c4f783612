"""Who is behind the id that the robot reports, which is encrypted unless a super administrator created it."""

import asyncio
from collections.abc import Mapping

from nodgate_bot.wecom import codes
from nodgate_bot.wecom.app_api import AppApi, Refused
from nodgate_engine.errors import TryLater, Unavailable

# The directory is asked next, and a tap must be answered within five seconds.
_PATIENCE = 1.5


class RobotMembers:
    def __init__(self, api: AppApi, listed: Mapping[str, str]) -> None:
        self._api = api
        self._userids = dict(listed)

    async def userid(self, reported: str) -> str:
        """An id that WeCom cannot convert is taken as plain: it counts only if the directory knows it as a member."""
        if reported in self._userids:
            return self._userids[reported]
        try:
            async with asyncio.timeout(_PATIENCE):
                answer = await self._api.call("batch/openuserid_to_userid", {"open_userid_list": [reported]})
        except (TryLater, Refused, TimeoutError) as error:
            if isinstance(error, Refused) and error.code in codes.NO_PERMISSION:
                return reported
            raise Unavailable(str(error) or "WeCom did not convert the robot's user id in time") from None
        for pair in answer.get("userid_list") or ():
            if pair.get("open_userid") == reported:
                self._userids[reported] = pair["userid"]
        # A failure is not remembered, as it ends once the app is made visible to the member.
        return self._userids.get(reported, reported)
