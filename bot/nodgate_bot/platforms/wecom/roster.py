"""WeCom's members for `nodgate people import`.

An app that was made after June 2022 is told nobody's email. It can ask whose an address is, until it has asked for
too many that are nobody's.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import aiohttp

from nodgate_bot.platforms.roster import Account, Retrier, folded
from nodgate_bot.platforms.wecom import client
from nodgate_bot.platforms.wecom.client import Refused, WeComClient
from nodgate_bot.platforms.wecom.directory import status_of
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.people import Address
from nodgate_engine.ports import AccountStatus

_MOST_MISSES = 50
"""WeCom bars the lookup by email for a day after many misses, and does not say how many."""
_COMPANY_MAILBOX = 1
_OTHER_ADDRESS = 2
_VISIBLE_RANGE = "check its id, and that the app's visible range (可见范围) includes it"


class WeComRoster:
    def __init__(self, settings: WeComSettings, session: aiohttp.ClientSession, retrier: Retrier) -> None:
        self.warnings: list[str] = []
        self._api = WeComClient(settings, session, retrier.clock)
        self._retrier = retrier
        self._by_id: dict[str, Account | None] = {}
        self._by_email: dict[str, list[Account]] = {}
        self._email_types = [_COMPANY_MAILBOX, _OTHER_ADDRESS]
        self._misses = 0

    async def members(self, group: Address) -> list[Account]:
        userids: list[str] = []
        departments = [group.id]
        if group.kind == "tag":
            tag = await self._call("tag/get", client.NO_SUCH_TAG, tagid=group.id)
            if tag is None:
                raise Invalid(f"WeCom has no tag {group.id}; {_VISIBLE_RANGE}")
            userids = [member["userid"] for member in tag.get("userlist") or ()]
            departments = [str(each) for each in tag.get("partylist") or ()]
        for top in departments:
            userids += await self._userids_from(top)
        found = [await self.by_id(userid) for userid in dict.fromkeys(userids)]
        return [account for account in found if account]

    async def by_id(self, account_id: str) -> Account | None:
        if "/" in account_id:  # `CorpId/userid` is a member of a linked company
            return Account(Address("wecom", "", account_id), AccountStatus("outsider"))
        if account_id.casefold() not in self._by_id:
            member = await self._call("user/get", client.NO_SUCH_MEMBER, userid=account_id)
            self._by_id[account_id.casefold()] = self._account(member) if member else None
        return self._by_id[account_id.casefold()]

    async def by_email(self, email: str, *, ask: bool) -> list[Account]:
        if ask and email not in self._by_email:
            userid = await self._userid_with(email)
            account = await self.by_id(userid) if userid else None
            self._by_email[email] = [replace(account, emails=(*account.emails, email))] if account else []
        return self._by_email.get(email, [])

    async def _userids_from(self, top: str) -> list[str]:
        """The members of a department and of all below it."""
        tree = await self._call("department/list", client.NO_SUCH_DEPARTMENT, id=top)
        if not tree or not tree.get("department"):
            raise Invalid(f"WeCom has no department {top} that the app can see; {_VISIBLE_RANGE}")
        userids = []
        for department in tree["department"]:
            listed = await self._call("user/simplelist", (), department_id=str(department["id"])) or {}
            userids += [member["userid"] for member in listed.get("userlist") or ()]
        return userids

    async def _userid_with(self, email: str) -> str | None:
        for email_type in list(self._email_types):
            if self._misses >= _MOST_MISSES:
                self._stop_asking(f"{_MOST_MISSES} lookups found nobody, and WeCom bars an app that makes many such")
                return None
            body = {"email": email, "email_type": email_type}
            try:
                answer = await self._retrier.until_answered(partial(self._api.call, "user/get_userid_by_email", body))
            except (Refused, Unavailable) as error:
                if not isinstance(error, Refused) or error.code in (*client.NO_PERMISSION, *client.FIXES):
                    self._stop_asking(str(error))
                    return None
                self._misses += 1
                continue
            self._email_types.sort(key=lambda each: each != email_type)  # a company keeps to one kind
            return str(answer["userid"])
        return None

    def _stop_asking(self, why: str) -> None:
        self._email_types = []
        fix = "give the userids in a CSV file's column `wecom`"
        self.warnings.append(f"Some email addresses were not looked up in WeCom: {why}. To link the rest, {fix}")

    def _account(self, member: dict[str, Any]) -> Account:
        emails = dict.fromkeys(folded(member[key]) for key in ("biz_mail", "email") if member.get(key))
        account = Account(Address("wecom", "", member["userid"]), status_of(member), tuple(emails))
        for email in emails:
            self._by_email.setdefault(email, []).append(account)
        return account

    async def _call(self, path: str, absent: tuple[int, ...], **query: str) -> dict[str, Any] | None:
        try:
            return await self._retrier.until_answered(partial(self._api.call, path, None, **query))
        except Refused as refusal:
            if refusal.code in absent:
                return None
            if refusal.code in client.NO_PERMISSION:
                raise Invalid(f"{refusal}; use the secret of a self-built app, which may read its members") from None
            raise
