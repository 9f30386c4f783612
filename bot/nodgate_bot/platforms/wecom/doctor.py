"""What `nodgate doctor` checks of WeCom: the credentials, trusted IP, app, approvers, robot and callbacks."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from typing import Any

from nodgate._network import cause_of
from nodgate_bot.doctor.approvers import check_approvers
from nodgate_bot.doctor.findings import UNREACHABLE, Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.doctor.platforms import AddressStep, PlatformDoctor, check_echo
from nodgate_bot.platforms.wecom import client
from nodgate_bot.platforms.wecom.callbacks import CallbackCipher
from nodgate_bot.platforms.wecom.client import Refused, WeComClient
from nodgate_bot.platforms.wecom.directory import WeComDirectory
from nodgate_bot.platforms.wecom.settings import Robot, WeComSettings
from nodgate_bot.platforms.wecom.trusted_ip import TrustedIpStep, check_trusted_ip, nobody
from nodgate_engine.errors import TryLater
from nodgate_engine.people import Address, is_group

_NETWORK = "check `wecom.api_url`, and that this machine's firewall and proxy let it reach WeCom"
_BLOCKED = "wait, and correct `wecom.secret` meanwhile: repeated wrong secrets block this address for an hour"
_UNKNOWN_ACCOUNT = (
    "is unknown to WeCom, or outside the app's visible range",
    "correct the userid, or add the member to the app's visible range (可见范围)",
)
_NO_CALLBACK_URL = 43012
_NOBODY_VALID = 81013


class WeComDoctor(PlatformDoctor):
    blocking_checks = ("wecom.credentials", "wecom.robot")
    connection_fix = "check `wecom.robot`, and stop any other program that connects as this robot"
    no_tap_hint = "WeCom's robot gives buttons only to someone who has sent it a message"
    recipient_fix = "check that the app may reach them; in WeCom, by its visible range and the member's API licence"

    def __init__(self, settings: WeComSettings) -> None:
        self._settings = settings

    @property
    def mode(self) -> str:
        ways = {"callbacks": self._settings.token, "robot": self._settings.robot}
        return "+".join(way for way, setting in ways.items() if setting)

    @property
    def takes_callbacks(self) -> bool:
        return bool(self._settings.token)

    def check(self, checkup: Checkup) -> AsyncIterator[Finding]:
        return _check_company(checkup, self._settings)

    async def check_callback(self, checkup: Checkup) -> Finding | None:
        token = self._settings.token
        key = self._settings.encoding_aes_key
        if not token or not key:
            return None
        cipher = CallbackCipher(token.get_secret_value(), key.get_secret_value(), self._settings.corp_id)
        challenge = secrets.token_hex(8)
        nonce = secrets.token_hex(8)
        now = str(int(checkup.clock()))
        sealed = cipher.seal(challenge.encode())
        signature = cipher.signature(now, nonce, sealed)
        query = {"msg_signature": signature, "timestamp": now, "nonce": nonce, "echostr": sealed}
        return await check_echo(checkup, "wecom.callback", "GET", "/wecom/callback", challenge, params=query)

    def address_step(self, checkup: Checkup, say: Callable[[str], None]) -> AddressStep | None:
        if self.takes_callbacks:  # the gateway answers that call itself, at an address that stays
            return None
        return TrustedIpStep(self._settings, WeComClient(self._settings, checkup.session, checkup.clock), say)

    def undelivered(self, place: str, problem: str) -> Finding:
        finding = super().undelivered(place, problem)
        if f"errcode {_NOBODY_VALID}" in problem:  # the one code for a hidden member and for one with no licence
            return replace(finding, fix=self.recipient_fix)
        return finding


async def _check_company(checkup: Checkup, settings: WeComSettings) -> AsyncIterator[Finding]:
    for finding in _check_leftover_callback(checkup, settings):
        yield finding
    if settings.robot and not checkup.served:  # a second connection would evict the gateway's
        yield await _check_robot(checkup, settings.robot)
    api = WeComClient(settings, checkup.session, checkup.clock)
    try:
        await api.access_token()
    except TryLater as error:
        yield from_message("wecom.credentials", str(error), _BLOCKED if error.after else _NETWORK)
        return
    yield ok("wecom.credentials", "WeCom accepts the company's id and the app's secret")
    trusted = await check_trusted_ip(checkup, settings, api)
    yield trusted
    if trusted.level != "ok":
        return
    yield await _check_app(checkup, settings, api)
    if settings.robot and not settings.robot.userids:
        async for finding in _check_conversion(api):
            yield finding
    directory = _ListedDirectory(api)
    notified = checkup.places("wecom")
    async for finding in check_approvers(
        checkup, "wecom", directory, notified=notified, unknown=_UNKNOWN_ACCOUNT, group_kinds=["department"]
    ):
        yield finding


class _ListedDirectory(WeComDirectory):
    """Also lists the members of departments, which a gateway has no need to."""

    async def members(self, group: str) -> frozenset[str]:
        found = set()
        for member in await super().members(group):
            found |= await self._staff(member) if is_group(member) else {member}
        return frozenset(found)

    async def _staff(self, top: str) -> set[str]:
        found = set()
        try:
            tree = await self._api.call("department/list", None, id=Address.of(top).id)
        except (Refused, TryLater) as error:
            does_not_exist = isinstance(error, Refused) and error.code in client.NO_SUCH_DEPARTMENT
            return set() if does_not_exist else {top}
        for department in tree.get("department") or ():
            listed = await self._ask("user/simplelist", client.NO_PERMISSION, department_id=str(department["id"]))
            if listed is None:
                return {top}
            found |= {f"wecom:{member['userid']}" for member in listed.get("userlist") or ()}
        return found


def _check_leftover_callback(checkup: Checkup, settings: WeComSettings) -> Iterator[Finding]:
    """With a callback set, members get the app's cards and not the robot's, even if its tunnel is long closed."""
    if settings.robot and settings.token and not checkup.config.server.public_url:
        fix = "if the callback served only to get a trusted IP, remove `wecom.token` and `wecom.encoding_aes_key`"
        detail = "members' cards come from the app, whose taps need a public address"
        yield fault("wecom.callback", detail, f"{fix}, and restart. Otherwise set `server.public_url`")


async def _check_conversion(api: WeComClient) -> AsyncIterator[Finding]:
    try:
        await api.call("batch/openuserid_to_userid", {"open_userid_list": [nobody()]})
    except (Refused, TryLater) as error:
        if isinstance(error, Refused) and error.code in client.NO_PERMISSION:
            fix = "have a super administrator create the robot, or list the ids under `wecom.robot.userids`"
            yield warning("wecom.robot", "the app may not convert the encrypted ids that a robot may report", fix)


async def _check_app(checkup: Checkup, settings: WeComSettings, api: WeComClient) -> Finding:
    """Sends to a userid that nobody has: WeCom judges the app, and delivers nothing."""
    message: dict[str, Any] = {"msgtype": "text", "text": {"content": "nodgate doctor"}}
    if settings.token:
        card = {"card_type": "button_interaction", "task_id": nobody(), "main_title": {"title": "nodgate doctor"}}
        message = {"msgtype": "template_card", "template_card": card | {"button_list": [{"text": "OK", "key": "-"}]}}
    try:
        await api.call("message/send", {"touser": nobody(), "agentid": settings.agent_id, **message})
    except (Refused, TryLater) as error:
        code = error.code if isinstance(error, Refused) else None
        if code == _NO_CALLBACK_URL:
            fix = f"with the gateway running, save {checkup.config.public_url}/wecom/callback under the app's 接收消息"
            return fault("wecom.callback", "the app has no callback URL, so it may not send buttons", fix)
        if code != _NOBODY_VALID:
            return from_message("wecom.app", str(error), "check that the app is enabled and may send messages")
    return ok("wecom.app", f"WeCom has no objection to the app {settings.agent_id}")


async def _check_robot(checkup: Checkup, robot: Robot) -> Finding:
    check = "wecom.robot"
    request_id = secrets.token_hex(8)
    credentials = {"bot_id": robot.bot_id, "secret": robot.secret.get_secret_value()}
    try:
        async with asyncio.timeout(10), checkup.session.ws_connect(robot.url) as socket:
            await socket.send_json({"cmd": "aibot_subscribe", "headers": {"req_id": request_id}, "body": credentials})
            answer = await socket.receive_json()
            while answer.get("headers", {}).get("req_id") != request_id:
                answer = await socket.receive_json()
    except (*UNREACHABLE, TypeError, ValueError, AttributeError) as error:
        fix = "check `wecom.robot.url`, and let outbound WebSockets through"
        return fault(check, f"the long connection did not open ({cause_of(error)})", fix)
    if code := answer.get("errcode"):
        fix = "copy `wecom.robot.bot_id` and `wecom.robot.secret` from the robot's page, and choose 长连接 there"
        if code == client.RATE_LIMITED:
            fix = "wait a minute, and stop any program that keeps connecting as this robot"
        return fault(check, f"WeCom refuses the robot (errcode {code}, {str(answer.get('errmsg'))[:150]})", fix)
    return ok(check, "WeCom accepts the robot's id and secret")
