"""What `nodgate doctor` checks of WeCom: the credentials, trusted IP, app, approvers, robot and callbacks."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from nodgate._network import cause_of
from nodgate_bot.doctor.findings import (
    UNREACHABLE,
    Checkup,
    Finding,
    PlatformDoctor,
    check_approvers,
    check_echo,
    fault,
    from_message,
    ok,
)
from nodgate_bot.platforms.wecom import client
from nodgate_bot.platforms.wecom.client import Refused, WeComClient
from nodgate_bot.platforms.wecom.directory import WeComDirectory
from nodgate_bot.platforms.wecom.inbound import CallbackCipher
from nodgate_bot.platforms.wecom.settings import Robot, WeComSettings
from nodgate_engine.errors import TryLater

_NETWORK = "check `wecom.api_url`, and that this machine's firewall and proxy let it reach WeCom"
_BLOCKED = "wait, and correct `wecom.secret` meanwhile: repeated wrong secrets block this address for an hour"
_UNKNOWN_ACCOUNT = (
    "is unknown to WeCom, or outside the app's visible range",
    "correct the userid, or add the member to the app's visible range (可见范围)",
)
_UNTRUSTED_IP = 60020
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

    def undelivered(self, place: str, problem: str) -> Finding:
        finding = super().undelivered(place, problem)
        if f"errcode {_NOBODY_VALID}" in problem:  # the one code for a hidden member and for one with no licence
            return replace(finding, fix=self.recipient_fix)
        return finding


async def _check_company(checkup: Checkup, settings: WeComSettings) -> AsyncIterator[Finding]:
    if settings.robot and not checkup.served:  # a second connection would evict the gateway's
        yield await _check_robot(checkup, settings.robot)
    api = WeComClient(settings, checkup.session, checkup.clock)
    try:
        await api.access_token()
    except TryLater as error:
        yield from_message("wecom.credentials", str(error), _BLOCKED if error.after else _NETWORK)
        return
    yield ok("wecom.credentials", "WeCom accepts the company's id and the app's secret")
    # A token is issued to any address, so only another call tells.
    nobody = f"nodgate-doctor-{secrets.token_hex(12)}"
    try:
        await api.call("user/get", None, userid=nobody)
    except (Refused, TryLater) as error:
        if not isinstance(error, Refused) or error.code not in client.NO_SUCH_MEMBER:
            yield _no_access(error)
            return
    yield ok("wecom.trusted_ip", "WeCom takes calls from this machine")
    yield await _check_app(checkup, settings, api, nobody)
    directory = WeComDirectory(api)
    notified = checkup.places("wecom")
    async for finding in check_approvers(checkup, "wecom", directory, notified=notified, unknown=_UNKNOWN_ACCOUNT):
        yield finding


def _no_access(error: Refused | TryLater) -> Finding:
    if isinstance(error, TryLater):
        return from_message("wecom.trusted_ip", str(error), "run doctor again in a minute")
    if error.code != _UNTRUSTED_IP:
        return from_message("wecom.app", str(error), "check that the app is enabled and may use the API")
    seen = re.search(r"from ip: ([0-9a-fA-F.:]+)", str(error))
    address = seen[1] if seen else "this machine's public address"
    fix = f"add {address} to the app's trusted IPs (企业可信IP), then wait a minute"
    return fault("wecom.trusted_ip", f"WeCom refuses calls from {address} (errcode {error.code})", fix)


async def _check_app(checkup: Checkup, settings: WeComSettings, api: WeComClient, nobody: str) -> Finding:
    """Sends to a userid that nobody has: WeCom judges the app, and delivers nothing."""
    message: dict[str, Any] = {"msgtype": "text", "text": {"content": "nodgate doctor"}}
    if settings.token:
        card = {"card_type": "button_interaction", "task_id": nobody, "main_title": {"title": "nodgate doctor"}}
        message = {"msgtype": "template_card", "template_card": card | {"button_list": [{"text": "OK", "key": "-"}]}}
    try:
        await api.call("message/send", {"touser": nobody, "agentid": settings.agent_id, **message})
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
