"""Slack's word on its people and user groups."""

import asyncio
from typing import Any

from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_engine.errors import TryLater, Unavailable
from nodgate_engine.ports import AccountStatus

# A tap must be answered within three seconds.
_PATIENCE = 2.0


class SlackDirectory:
    def __init__(self, api: SlackClient) -> None:
        self._api = api

    async def standing(self, account: str) -> AccountStatus:
        answer = await self._ask("users.info", ("user_not_found", "user_not_visible"), user=account.partition(":")[2])
        if answer is None:
            return AccountStatus("unknown")
        user, home = answer["user"], await self._api.installation()
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        if user.get("deleted"):
            return AccountStatus("deactivated")
        if user.get("is_bot") or user.get("id") == "USLACKBOT":
            return AccountStatus("bot")
        if user.get("is_restricted") or user.get("is_ultra_restricted"):
            return AccountStatus("guest")
        colleague = user.get("team_id") == home.team_id or (enterprise and enterprise == home.enterprise_id)
        return AccountStatus("active" if colleague else "outsider")

    async def members(self, group: str) -> frozenset[str]:
        answer = await self._ask("usergroups.users.list", ("no_such_subteam",), usergroup=group.partition(":")[2])
        return frozenset(f"slack:{user}" for user in (answer["users"] if answer else ()))

    async def _ask(self, method: str, absent: tuple[str, ...], **arguments: str) -> dict[str, Any] | None:
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._api.installation()
                return await self._api.call(method, **arguments)
        except (TryLater, Refused, TimeoutError) as error:
            if isinstance(error, Refused) and error.code in absent:
                return None
            raise Unavailable(str(error) or f"Slack did not answer {method} in time") from None
