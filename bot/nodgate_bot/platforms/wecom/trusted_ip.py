"""WeCom's list of trusted IPs: whether this machine is on it, and the one call to a public address that opens it."""

import re
import secrets
import string
from collections.abc import Callable

from aiohttp import web

from nodgate_bot.doctor.findings import RUN_AGAIN, Checkup, Finding, fault, from_message, ok
from nodgate_bot.doctor.platforms import AddressStep
from nodgate_bot.platforms.wecom import client
from nodgate_bot.platforms.wecom.callbacks import CallbackCipher
from nodgate_bot.platforms.wecom.client import Refused, WeComClient
from nodgate_bot.platforms.wecom.platform import verification_routes
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_engine.errors import TryLater

_CHECK = "wecom.trusted_ip"
_INSTRUCTIONS = """
WeCom refuses calls from {address}. Its console takes a trusted IP only after it has called a public address once.

  1. Open a tunnel, or a route in your reverse proxy, from a public host name to {local_url}.
     Only WeCom's check is answered there. WeCom may want the domain to have your company's ICP filing.
  2. In the admin console, open the app, then 接收消息 > 设置API接收, and save these, which are good for this once:
       URL             https://THAT-HOST/wecom/callback
       Token           {token}
       EncodingAESKey  {key}
     {domain}
  3. On the app's page, add {address} under 企业可信IP. It takes a minute to count.

Waiting for that. Ctrl-C stops.
"""
_ASK_FOR_FILE = (
    "If WeCom insists on a verified domain, put its file in `wecom.domain_verification`, and run this again."
)


def nobody() -> str:
    """A userid that no member has."""
    return f"nodgate-doctor-{secrets.token_hex(12)}"


async def check_trusted_ip(checkup: Checkup, settings: WeComSettings, api: WeComClient) -> Finding:
    error = await _refusal(api)
    address = _refused_address(error)
    if address is None:
        return _other_than_untrusted(error)
    fix = f"add {address} to the app's trusted IPs (企业可信IP), then wait a minute. WeCom offers that list only "
    if settings.token:
        fix += f"once {checkup.config.public_url}/wecom/callback is saved under 接收消息, with the gateway running"
    else:
        fix += "after it has called a public address once: `nodgate doctor --verify-on 8099` leads you through that"
    return fault(_CHECK, f"WeCom refuses calls from {address} (errcode {client.UNTRUSTED_ADDRESS})", fix)


class TrustedIpStep(AddressStep):
    """For a gateway that has only the robot, and so no callback of its own."""

    undoing = (
        "Close the tunnel now: the robot does not need it, and nothing in nodgate.yml has changed.\n"
        "Leave the URL saved in WeCom, as it is not known whether the trusted IPs outlive it."
    )

    def __init__(self, settings: WeComSettings, api: WeComClient, say: Callable[[str], None]) -> None:
        self._settings = settings
        self._api = api
        self._say = say
        self._token = _letters_and_digits(32)
        self._key = _letters_and_digits(43)
        self._address = ""
        self._was_called = False
        self._told: set[str] = set()

    async def outcome(self) -> Finding | None:
        error = await _refusal(self._api)
        if address := _refused_address(error):
            self._address = address
            return None
        is_a_hiccup = self._address and isinstance(error, TryLater)
        return None if is_a_hiccup else _other_than_untrusted(error)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/wecom/callback", self._check_url), *verification_routes(self._settings)]

    def instructions(self, local_url: str) -> str:
        file = self._settings.domain_verification
        domain = f"Or have WeCom verify the domain: /{file.name} is served there too." if file else _ASK_FOR_FILE
        values = {"address": self._address, "token": self._token, "key": self._key}
        return _INSTRUCTIONS.format(local_url=local_url, domain=domain, **values)

    def unfinished(self) -> tuple[str, str]:
        if self._was_called:
            fix = f"add {self._address} under the app's 企业可信IP, and run `nodgate doctor` a minute later"
            return f"WeCom has checked the URL, and still refuses {self._address}", fix
        return "WeCom did not check the URL in time", "see that the tunnel leads to this port, and run this again"

    async def _check_url(self, request: web.Request) -> web.Response:
        cipher = CallbackCipher(self._token, self._key, self._settings.corp_id)
        signature, timestamp, nonce = (request.query.get(name, "") for name in ("msg_signature", "timestamp", "nonce"))
        try:
            echo = cipher.open(signature, timestamp, nonce, request.query.get("echostr", "").replace(" ", "+"))
        except ValueError:
            self._tell_once("A call came through the tunnel, but not with the Token and EncodingAESKey above.")
            return web.Response(status=403, text="refused")
        if b"<xml" in echo:  # events are signed alike, so this would decrypt one for whoever had seen it
            return web.Response(status=403, text="refused")
        self._was_called = True
        self._tell_once(f"WeCom has checked the URL. Now add {self._address} under 企业可信IP.")
        return web.Response(body=echo)

    def _tell_once(self, news: str) -> None:
        if news not in self._told:
            self._told.add(news)
            self._say(news)


async def _refusal(api: WeComClient) -> Refused | TryLater | None:
    """A token is issued to any address, so only another call tells."""
    try:
        await api.call("user/get", None, userid=nobody())
    except (Refused, TryLater) as error:
        if not isinstance(error, Refused) or error.code not in client.NO_SUCH_MEMBER:
            return error
    return None


def _refused_address(error: Refused | TryLater | None) -> str | None:
    if not isinstance(error, Refused) or error.code != client.UNTRUSTED_ADDRESS:
        return None
    seen = re.search(r"from ip: ([0-9a-fA-F.:]+)", str(error))
    return seen[1] if seen else "this machine's public address"


def _other_than_untrusted(error: Refused | TryLater | None) -> Finding:
    if error is None:
        return ok(_CHECK, "WeCom takes calls from this machine")
    if isinstance(error, TryLater):
        return from_message(_CHECK, str(error), RUN_AGAIN)
    return from_message("wecom.app", str(error), "check that the app is enabled and may use the API")


def _letters_and_digits(count: int) -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(count))
