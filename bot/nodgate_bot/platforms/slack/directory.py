"""Slack's word on its people and user groups."""

import asyncio
from collections.abc import Mapping
from typing import Any

from nodgate_bot.platforms.slack.client import Installation, Refused, SlackClient
from nodgate_engine.errors import TryLater, Unavailable
from nodgate_engine.people import Address
from nodgate_engine.ports import AccountStatus

# A tap must be answered within three seconds.
_PATIENCE = 2.0


class SlackDirectory:
    def __init__(self, api: SlackClient) -> None:
        self._api = api

    async def account_status(self, account: str) -> AccountStatus:
        answer = await self._ask("users.info", ("user_not_found", "user_not_visible"), user=Address.of(account).id)
        if answer is None:
            return AccountStatus("unknown")
        return status_of(answer["user"], await self._api.installation())

    async def members(self, group: str) -> frozenset[str]:
        answer = await self._ask("usergroups.users.list", ("no_such_subteam",), usergroup=Address.of(group).id)
        return frozenset(str(Address("slack", "", user)) for user in (answer["users"] if answer else ()))

    async def name_of(self, address: str) -> str:
        _, kind, id_ = Address.of(address)
        if kind == "group":
            groups = (await self._ask("usergroups.list", ()) or {}).get("usergroups") or ()
            return next((str(each.get("name") or "") for each in groups if each.get("id") == id_), "")
        if id_.startswith(("U", "W")):
            return (await self.account_status(address)).name
        answer = await self._ask("conversations.info", ("channel_not_found", "missing_scope"), channel=id_)
        name = answer["channel"].get("name") if answer else None
        return f"#{name}" if name else ""

    async def _ask(self, method: str, absent: tuple[str, ...], **arguments: str) -> dict[str, Any] | None:
        """None if Slack refuses with one of the `absent` codes. Any other failure is Unavailable."""
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._api.installation()  # fetched within the same time limit, and then remembered
                return await self._api.call(method, **arguments)
        except (TryLater, Refused, TimeoutError) as error:
            if isinstance(error, Refused) and error.code in absent:
                return None
            raise Unavailable(str(error) or f"Slack did not answer {method} in time") from None


def status_of(user: Mapping[str, Any], home: Installation) -> AccountStatus:
    """From one of Slack's user objects."""
    profile = user.get("profile") or {}
    name = str(profile.get("real_name") or profile.get("display_name") or user.get("name") or "")
    if user.get("deleted"):
        return AccountStatus("deactivated", name=name)
    if user.get("is_bot") or user.get("id") == "USLACKBOT":
        return AccountStatus("bot", name=name)
    if user.get("is_restricted") or user.get("is_ultra_restricted"):
        return AccountStatus("guest", name=name)
    enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
    colleague = user.get("team_id") == home.team_id or (enterprise and enterprise == home.enterprise_id)
    return AccountStatus("active" if colleague else "outsider", name=name)
