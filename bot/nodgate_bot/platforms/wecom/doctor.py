"""WeCom's credentials, trusted IP, app and robot."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from typing import Any

from nodgate_bot.doctor.approvers import check_approvers
from nodgate_bot.doctor.findings import UNREACHABLE, Checkup, Finding, fault, from_message, ok
from nodgate_bot.platforms.wecom import client
from nodgate_bot.platforms.wecom.client import Refused, WeComClient
from nodgate_bot.platforms.wecom.directory import WeComDirectory
from nodgate_bot.platforms.wecom.settings import Robot, WeComSettings
from nodgate_engine.errors import TryLater

_NETWORK = "check `wecom.api_url`, and that this machine's firewall and proxy let it reach WeCom"
_BLOCKED = "wait, and correct `wecom.secret` meanwhile: repeated wrong secrets block this address for an hour"
_UNTRUSTED_IP, _NO_CALLBACK_URL, _NOBODY_VALID = 60020, 43012, 81013


async def check_wecom(visit: Checkup, settings: WeComSettings) -> AsyncIterator[Finding]:
    if settings.robot and not visit.served:  # a second connection would evict the gateway's
        yield await _robot(visit, settings.robot)
    api = WeComClient(settings, visit.session, visit.clock)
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
    yield await _app(visit, settings, api, nobody)
    async for finding in check_approvers(visit, "wecom", WeComDirectory(api)):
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


async def _app(visit: Checkup, settings: WeComSettings, api: WeComClient, nobody: str) -> Finding:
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
            fix = f"with the gateway running, save {visit.config.public_url}/wecom/callback under the app's 接收消息"
            return fault("wecom.callback", "the app has no callback URL, so it may not send buttons", fix)
        if code != _NOBODY_VALID:
            return from_message("wecom.app", str(error), "check that the app is enabled and may send messages")
    return ok("wecom.app", f"WeCom has no objection to the app {settings.agent_id}")


async def _robot(visit: Checkup, robot: Robot) -> Finding:
    check, request_id = "wecom.robot", secrets.token_hex(8)
    credentials = {"bot_id": robot.bot_id, "secret": robot.secret.get_secret_value()}
    try:
        async with asyncio.timeout(10), visit.session.ws_connect(robot.url) as socket:
            await socket.send_json({"cmd": "aibot_subscribe", "headers": {"req_id": request_id}, "body": credentials})
            while (answer := await socket.receive_json()).get("headers", {}).get("req_id") != request_id:
                pass
    except (*UNREACHABLE, TypeError, ValueError, AttributeError) as error:
        fix = "check `wecom.robot.url`, and let outbound WebSockets through"
        return fault(check, f"the long connection did not open ({type(error).__name__})", fix)
    if code := answer.get("errcode"):
        fix = "copy `wecom.robot.bot_id` and `wecom.robot.secret` from the robot's page, and choose 长连接 there"
        if code == client.RATE_LIMITED:
            fix = "wait a minute, and stop any program that keeps connecting as this robot"
        return fault(check, f"WeCom refuses the robot (errcode {code}, {str(answer.get('errmsg'))[:150]})", fix)
    return ok(check, "WeCom accepts the robot's id and secret")
