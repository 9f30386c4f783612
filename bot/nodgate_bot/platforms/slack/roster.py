"""Slack's members for `nodgate people import`. The whole list is read once, as that takes the fewest calls."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import aiohttp

from nodgate_bot.platforms.roster import Account, Retrier, folded
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.slack.directory import status_of
from nodgate_bot.platforms.slack.settings import SlackSettings
from nodgate_engine.errors import Invalid
from nodgate_engine.people import Address

_PAGE = 500
_ADD_SCOPE = "add the scope {} under the app's OAuth & Permissions, and reinstall the app"


class SlackRoster:
    def __init__(self, settings: SlackSettings, session: aiohttp.ClientSession, retrier: Retrier) -> None:
        self.warnings: list[str] = []
        self._api = SlackClient(settings, session, retrier.clock)
        self._retrier = retrier
        self._by_id: dict[str, Account] = {}
        self._by_email: dict[str, list[Account]] = {}
        self._is_read = False

    async def members(self, group: Address) -> list[Account]:
        answer = await self._call("usergroups.users.list", "usergroups:read", ("no_such_subteam",), usergroup=group.id)
        if answer is None:
            raise Invalid(f"Slack has no user group `{group.id}`; copy its id, such as S012AB3CD, from its profile")
        found = [await self.by_id(user) for user in answer["users"]]
        return [account for account in found if account]

    async def by_id(self, account_id: str) -> Account | None:
        await self._read_all()
        user = account_id.upper()
        if user not in self._by_id:  # the list lacks outsiders, and colleagues in a Grid's other workspaces
            answer = await self._call("users.info", "users:read", ("user_not_found", "user_not_visible"), user=user)
            if answer:
                return await self._add(answer["user"])
        return self._by_id.get(user)

    async def by_email(self, email: str, *, ask: bool) -> list[Account]:
        await self._read_all()
        return self._by_email.get(email, [])

    async def _read_all(self) -> None:
        cursor = None
        while not self._is_read:
            page = await self._call("users.list", "users:read", (), limit=_PAGE, cursor=cursor) or {}
            for user in page.get("members") or ():
                await self._add(user)
            cursor = (page.get("response_metadata") or {}).get("next_cursor")
            self._is_read = not cursor
            if self._is_read and not self._by_email:  # without the scope, Slack leaves them out and says nothing
                fix = _ADD_SCOPE.format("users:read.email")
                self.warnings.append(f"Slack gave no email address, so no account was linked by one; {fix}")

    async def _add(self, user: Mapping[str, Any]) -> Account:
        known = status_of(user, await self._retrier.until_answered(self._api.installation))
        # Another organisation's word on an address proves nothing here.
        email = "" if known.status == "outsider" else folded((user.get("profile") or {}).get("email") or "")
        account = Account(Address("slack", "", user["id"]), known, (email,) if email else ())
        if email and user["id"] not in self._by_id:
            self._by_email.setdefault(email, []).append(account)
        self._by_id[user["id"]] = account
        return account

    async def _call(self, method: str, scope: str, absent: tuple[str, ...], **arguments: Any) -> dict[str, Any] | None:
        try:
            return await self._retrier.until_answered(partial(self._api.call, method, **arguments))
        except Refused as refusal:
            if refusal.code == "missing_scope":
                raise Invalid(f"Slack refused {method}; {_ADD_SCOPE.format(scope)}") from None
            if refusal.code in absent:
                return None
            raise
