"""Feishu's people in bulk, for `nodgate people import` and for doctor."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from nodgate_bot.platforms.feishu.client import MISSING_SCOPE, FeishuClient, Json, Refused
from nodgate_bot.platforms.feishu.directory import ROOT, Contacts, if_in_scope, status_of
from nodgate_bot.platforms.feishu.settings import OPEN_ID
from nodgate_bot.platforms.roster import Account, Retrier, folded
from nodgate_engine.errors import Invalid
from nodgate_engine.people import Address

T = TypeVar("T")

_BAD_FIELD = 99992402
"""Such as an address that Feishu does not take for one."""
_CONTACTS_RANGE = "check its id with `nodgate doctor --find NAME`, and that the app's contacts range includes it"
_NO_EMAILS = (
    "Feishu gave no email address for the members of {}, so none links them to another platform; give the app the"
    " scope contact:user.email:readonly, or give their addresses in a CSV file"
)


class FeishuRoster:
    def __init__(self, api: FeishuClient, retrier: Retrier) -> None:
        self.warnings: list[str] = []
        self._contacts = Contacts(api)
        self._retrier = retrier
        self._by_id: dict[str, Account | None] = {}
        self._by_email: dict[str, list[Account]] = {}
        self._may_ask_by_email = True
        self._everyone: list[Account] | None = None
        self._departments: dict[str, str] = {}

    async def members(self, group: Address) -> list[Account]:
        found = await (self._in_group(group.id) if group.kind == "group" else self._in_department(group.id))
        if found is None:
            raise Invalid(f"Feishu has no {group.kind} {group.id} that the app can see; {_CONTACTS_RANGE}")
        if found and not any(account.emails for account in found):
            self.warnings.append(_NO_EMAILS.format(group))
        return _once_each(found)

    async def by_id(self, account_id: str) -> Account | None:
        if not re.fullmatch(OPEN_ID, account_id):
            return None
        if account_id not in self._by_id:
            user = await self._ask(self._contacts.user, account_id)
            self._by_id[account_id] = self._account(user) if user else None
        return self._by_id[account_id]

    async def by_email(self, email: str, *, ask: bool) -> list[Account]:
        if ask and email not in self._by_email:
            if account := await self._owner_of(email):
                self._by_email.setdefault(email, [replace(account, emails=(*account.emails, email))])
            else:  # a mailbox of Feishu's own shows only in its owner's record
                await self.everyone()
                self._by_email.setdefault(email, [])
        return self._by_email.get(email, [])

    async def everyone(self) -> list[Account]:
        """All who are in the app's contacts range. They are read once."""
        if self._everyone is None:
            found = await self._in_department(ROOT)
            if found is None:  # the range is only a part of the organisation
                tops = await self._retrier.until_answered(self._contacts.range)
                found = await self._with_ids(tops["user_ids"], tops["department_ids"])
                for group in tops["group_ids"]:
                    members = await if_in_scope(self._in_group(group))
                    found += members or ()
            self._everyone = _once_each(found)
        return self._everyone

    async def departments(self) -> dict[str, str]:
        """The name of each in the range, by its open id."""
        await self.everyone()
        return self._departments

    async def _in_group(self, id_: str) -> list[Account] | None:
        listed = await self._ask(self._contacts.group_members, id_)
        return None if listed is None else await self._with_ids(*listed)

    async def _with_ids(self, people: Iterable[str], departments: Iterable[str]) -> list[Account]:
        found = [account for open_id in people if (account := await self.by_id(open_id))]
        for department in departments:
            found += await self._in_department(department) or ()
        return found

    async def _in_department(self, id_: str) -> list[Account] | None:
        """With those in the departments below it."""
        top = {"open_department_id": ROOT} if id_ == ROOT else await self._ask(self._contacts.department, id_)
        if top is None:
            return None
        below = await self._ask(self._contacts.departments_below, top["open_department_id"])
        if below is None:
            return None
        found: list[Account] = []
        for department in (top, *below):
            open_id = department["open_department_id"]
            self._departments[open_id] = str(department.get("name") or "")
            found += map(self._account, await self._ask(self._contacts.users_directly_in, open_id) or ())
        return found

    async def _owner_of(self, email: str) -> Account | None:
        if not self._may_ask_by_email:
            return None
        try:
            open_id = await self._ask(self._contacts.open_id_for, email)
        except Refused as refusal:
            if refusal.code == MISSING_SCOPE:
                self._may_ask_by_email = False
                self.warnings.append(f"Email addresses were not looked up: {refusal}")
            elif refusal.code != _BAD_FIELD:
                raise
            return None
        return await self.by_id(open_id) if open_id else None

    def _account(self, user: Json) -> Account:
        open_id = str(user["open_id"])
        if known := self._by_id.get(open_id):
            return known
        emails = dict.fromkeys(folded(user[key]) for key in ("enterprise_email", "email") if user.get(key))
        account = Account(Address("feishu", "", open_id), status_of(user), tuple(emails))
        self._by_id[open_id] = account
        for email in emails:
            self._by_email.setdefault(email, []).append(account)
        return account

    async def _ask(self, question: Callable[[str], Awaitable[T]], about: str) -> T:
        return await self._retrier.until_answered(lambda: question(about))


def _once_each(accounts: Iterable[Account]) -> list[Account]:
    return list({account.address: account for account in accounts}.values())
