"""What `nodgate doctor` checks of Feishu: the credentials, scopes, tenant, groups, people, connection and callback.

Feishu hands each tap to any one connection, so only `--hold` and `--send` open one.
"""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from nodgate_bot.doctor.approvers import check_approvers
from nodgate_bot.doctor.findings import RUN_AGAIN, Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.doctor.platforms import FoundId, HeldConnection, PlatformDoctor, check_echo
from nodgate_bot.platforms.feishu import scopes
from nodgate_bot.platforms.feishu.callbacks import seal
from nodgate_bot.platforms.feishu.client import FIXES, FeishuClient, Json, Refused, segment
from nodgate_bot.platforms.feishu.directory import FeishuDirectory
from nodgate_bot.platforms.feishu.inbound import CALLBACK_PATH
from nodgate_bot.platforms.feishu.init import ADD_CALLBACK, CALLBACK_PAGE, REDIRECT_PATH
from nodgate_bot.platforms.feishu.long_connection import LongConnection, ask_endpoint
from nodgate_bot.platforms.feishu.search import find
from nodgate_bot.platforms.feishu.settings import FeishuSettings
from nodgate_bot.platforms.roster import Retrier
from nodgate_bot.words import Words
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.messages import message
from nodgate_engine.people import Address, is_group, platform_of

_NETWORK = "check `feishu.api_url`, and that this machine's firewall and proxy let it reach Feishu"
_FIND = "`nodgate doctor --find NAME`"
_UNKNOWN_ACCOUNT = (
    "is unknown to this app, or outside its contacts range",
    f"add them to the contacts range (通讯录权限范围) and publish; each app has its own ids, which {_FIND} prints",
)
_NO_BOT = 230006
_OUT_OF_RANGE = 230013
_MOST_TRIED = 50
"""People whose availability is tried. Each try counts against the rate of the gateway's own cards."""
_NOT_DECIDED = message("nodgate is being set up, so nothing was decided. Tap again later.")


class FeishuDoctor(PlatformDoctor):
    blocking_checks = ("feishu.credentials", "feishu.app", "feishu.connection")
    connection_fix = "check `feishu.app_id` and `feishu.app_secret`, and let outbound WebSockets through"
    no_tap_hint = (
        "in Feishu, error 200340 on a tap means that the callback card.action.trigger is not added, or not published"
    )
    recipient_fix = "add the bot to the group, or the person to the app's availability range (可用范围), and publish"
    callback_fix = "check that `feishu.app_id`, `encrypt_key` and `verification_token` are all of one app"

    def __init__(self, settings: FeishuSettings) -> None:
        self._settings = settings

    @property
    def mode(self) -> str:
        return "callbacks" if self.takes_callbacks else "connection"

    @property
    def takes_callbacks(self) -> bool:
        return self._settings.takes_callbacks

    async def check(self, checkup: Checkup) -> AsyncIterator[Finding]:
        api = self._client(checkup)
        try:
            await api.token()
        except (Refused, TryLater) as error:
            yield from_message("feishu.credentials", str(error), _NETWORK)
            return
        yield ok("feishu.credentials", f"Feishu accepts the id and secret of the app {self._settings.app_id}")
        try:
            async for finding in _check_app(checkup, api):
                yield finding
        except (Refused, TryLater) as error:
            yield from_message("feishu.app", str(error), RUN_AGAIN)
            return
        if not self.takes_callbacks:
            yield await _check_connection(api, self._settings)
        if "feishu" in checkup.config.logins:
            address = checkup.config.public_url + REDIRECT_PATH
            yield ok(
                "sign-in", f"Feishu's is on; the app's Security Settings (安全设置) must list the address {address}"
            )

    async def check_callback(self, checkup: Checkup) -> Finding | None:
        key = self._settings.encrypt_key
        token = self._settings.verification_token
        if not key or not token:
            return None
        challenge = secrets.token_hex(8)
        url_check = {"type": "url_verification", "challenge": challenge, "token": token.get_secret_value()}
        body = seal(key.get_secret_value(), url_check)
        headers = {"Content-Type": "application/json"}
        return await check_echo(
            checkup, "feishu.callback", "POST", CALLBACK_PATH, challenge, data=body, headers=headers
        )

    def held_connection(self, checkup: Checkup) -> HeldConnection | None:
        if self.takes_callbacks:
            return None
        instructions = f"In Feishu, save the long connection (长连接) under {CALLBACK_PAGE}, and {ADD_CALLBACK}."
        return HeldConnection(self._connected(checkup), instructions)

    async def find_ids(self, checkup: Checkup, text: str, say: Callable[[str], None]) -> list[FoundId]:
        return await find(self._client(checkup), Retrier(say, checkup.clock), text)

    @asynccontextmanager
    async def _connected(self, checkup: Checkup) -> AsyncIterator[None]:
        async def turn_away(envelope: Json) -> Json:
            """It can only be meant for a gateway that doctor could not see."""
            text = Words(self._settings.language, None).translate(_NOT_DECIDED)
            return {"toast": {"type": "warning", "content": text}}

        connection = LongConnection(self._settings, self._client(checkup), checkup.session, checkup.clock, turn_away)
        async with connection.running():
            await connection.check()
            yield

    def _client(self, checkup: Checkup) -> FeishuClient:
        return FeishuClient(self._settings, checkup.session, checkup.clock)


async def _check_connection(api: FeishuClient, settings: FeishuSettings) -> Finding:
    try:
        await ask_endpoint(api, settings)
    except (TryLater, Undeliverable) as error:
        return from_message("feishu.connection", str(error), RUN_AGAIN)
    return ok("feishu.connection", "Feishu offers a long connection")


async def _check_app(checkup: Checkup, api: FeishuClient) -> AsyncIterator[Finding]:
    """Raises Refused for what would stop every call, such as an app that is switched off."""
    people = _approvers(checkup)
    lacking = await scopes.lacking(api, people)
    for name in lacking:
        scope = scopes.SCOPES[name]
        found = fault if scope.is_needed or _is_named(checkup, scope.group_kind) else warning
        fix = "add it under Permissions & Scopes (权限管理), then publish a new version of the app"
        yield found("feishu.scopes", f"the app lacks {name}, so {scope.loss}", fix)
    if not lacking:
        yield ok("feishu.scopes", "Feishu refuses no call for want of a scope")
    if scopes.TENANT not in lacking:
        yield ok("feishu.tenant", f"only taps from the organisation {await api.tenant()} count")
    if scopes.SEND not in lacking:
        async for finding in _check_bot(api, people):
            yield finding
    places = checkup.places("feishu")
    if scopes.CHATS not in lacking:
        for chat in (place for place in places if place.startswith("oc_")):
            yield await _check_chat(api, chat)
    if not {scopes.CONTACTS, scopes.STATUS} & set(lacking):
        notified = [place for place in places if place.startswith("ou_")]
        async for finding in check_approvers(
            checkup, "feishu", _ListedDirectory(api), notified=notified, unknown=_UNKNOWN_ACCOUNT
        ):
            yield finding
    if not people and not _is_named(checkup, "group") and not _is_named(checkup, "department"):
        fix = f"give each approver `feishu` under `people`; {_FIND} prints the id"
        yield warning("feishu.approvers", "no approver has an account in Feishu, so no tap there would count", fix)


def _entries(checkup: Checkup) -> list[tuple[str, str]]:
    """Each of the policies' approvers as it is written, with its policy's team."""
    policies = checkup.config.rules.policies.values()
    return [(entry, policy.team) for policy in policies for entry in policy.all_approvers]


def _is_named(checkup: Checkup, group_kind: str) -> bool:
    return any(entry.startswith(f"feishu-{group_kind}:") for entry, _ in _entries(checkup))


def _approvers(checkup: Checkup) -> list[str]:
    """The open ids of those whom a policy names, by themselves or by a role."""
    rules = checkup.config.rules
    named = (rules.people_named_by(entry, team) for entry, team in _entries(checkup) if not is_group(entry))
    accounts = (account for people in named for person in people for account in person.accounts)
    return list(dict.fromkeys(Address.of(each).id for each in accounts if platform_of(each) == "feishu"))


async def _check_bot(api: FeishuClient, people: list[str]) -> AsyncIterator[Finding]:
    """Reading the availability range would take a further scope, but a refusal names it."""
    with suppress(TryLater):  # a rate limit is left to the gateway
        for open_id in people[:_MOST_TRIED]:
            code = await scopes.refusal_of_empty_message(api, open_id)
            if code == _NO_BOT:
                yield fault("feishu.app", "the app has no bot", FIXES[_NO_BOT])
                return
            if code == _OUT_OF_RANGE:
                detail = f"`feishu:{open_id}` is outside the app's availability range, and gets no direct message"
                yield warning("feishu.approvers", detail, FIXES[_OUT_OF_RANGE])


async def _check_chat(api: FeishuClient, chat: str) -> Finding:
    check = "feishu.chats"
    try:
        described = await api.call("GET", f"im/v1/chats/{segment(chat)}")
        # Its members are listed only to a bot that is one of them.
        await api.call("GET", f"im/v1/chats/{segment(chat)}/members", page_size=1)
    except Refused as refusal:
        return from_message(check, f"{chat}: {refusal}", f"correct the id, which {_FIND} prints")
    if described.get("external"):
        detail = f"{chat} is an external group: people of other organisations cannot vote, but can read its cards"
        return warning(check, detail, "send cards to an internal group, unless this is meant")
    return ok(check, f"the bot is in {chat}")


class _ListedDirectory(FeishuDirectory):
    """Lists each department that a request would, so that an empty one is noticed."""

    async def members(self, group: str) -> frozenset[str]:
        found: set[str] = set()
        for member in await super().members(group):
            found |= await self.active_members(member) if is_group(member) else {member}
        return frozenset(found)
