"""Calls a running gateway's HTTP API: the one that the configuration describes, or the one at NODGATE_URL."""

import asyncio
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp

from nodgate._attachments import Attachment
from nodgate_bot.cli.output import printable
from nodgate_bot.config import Config, load_config
from nodgate_bot.config.leftovers import EVERY_NAME
from nodgate_bot.outbound import new_session
from nodgate_bot.setting_types import web_address
from nodgate_engine.access import Principal, may, may_all
from nodgate_engine.approvals.policy import Scope
from nodgate_engine.errors import Forbidden, Invalid, NodgateError, Unavailable
from nodgate_engine.people import Actor
from nodgate_engine.values import check_json, parse_json

_GIVE_A_KEY = "pass yours in NODGATE_KEY or as --key"
_CHECK_ADDRESS = "start it with `nodgate serve`, or check NODGATE_URL"
_UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=300)


@dataclass(frozen=True)
class Remote:
    url: str
    key: str = field(repr=False)
    is_local: bool = False
    """On this machine, whatever address it listens on, and so never behind a proxy."""

    def get(self, path: str, **query: Any) -> Any:
        return asyncio.run(self._call("GET", path, {}, params=query))

    def post(self, path: str, body: dict[str, Any], headers: dict[str, str] | None = None) -> Any:
        try:
            check_json(body)
        except ValueError as error:
            raise Invalid(f"this cannot be sent as JSON: {error}") from None
        return asyncio.run(self._call("POST", path, headers or {}, json=body))

    def upload(self, attachment: Attachment) -> str:
        """Stream a file to the gateway, and return its id."""
        headers = {"Content-Type": "application/octet-stream"}
        with attachment.open() as content:
            options = {"params": {"name": attachment.name}, "data": content, "timeout": _UPLOAD_TIMEOUT}
            return str(asyncio.run(self._call("POST", "/api/files", headers, **options))["id"])

    def execution(self, run: str) -> dict[str, Any]:
        found: dict[str, Any] = self.get(execution_path(run))
        return found

    async def _call(self, method: str, path: str, headers: dict[str, str], **options: Any) -> Any:
        headers = headers | {"Authorization": f"Bearer {self.key}"}
        try:
            async with new_session(direct=self.is_local) as session:
                reply = await session.request(
                    method, self.url + path, headers=headers, allow_redirects=False, **options
                )
                status = reply.status
                text = await reply.read()
        except aiohttp.ClientConnectorError as error:
            raise Unavailable(f"cannot reach the gateway at {self.url}: {error.os_error}; {_CHECK_ADDRESS}") from None
        except (aiohttp.ClientError, TimeoutError):
            doubt = "" if method == "GET" else ", so this may or may not have been done; look before you try again"
            raise Unavailable(f"the gateway at {self.url} did not answer{doubt}") from None
        return self._read(status, text)

    def _read(self, status: int, text: bytes) -> Any:
        refusal = Unavailable if status in (429, 502, 503, 504) else NodgateError
        try:
            body = parse_json(text)
            if status in (200, 201):
                return body
            message = f"the gateway does not know this key; {_GIVE_A_KEY}" if status == 401 else str(body["message"])
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answered {status}, and not as a gateway does; {_CHECK_ADDRESS}"
        raise refusal(printable(message))


def workflow_path(workflow: str) -> str:
    return f"/api/workflows/workflow/{_segment(workflow)}"


def execution_path(run: str) -> str:
    return f"/api/workflows/executions/{_segment(run)}"


def _segment(name: str) -> str:
    if not name.strip(".") or not name.isprintable():
        raise Invalid("that is not an id; `nodgate list` shows the runs and their workflows")
    return quote(name, safe="")


def connect(config: Path, url: str | None, key: str | None, scope: Scope) -> Remote:
    """Find the gateway and a key. A key from the file goes only to the file's own gateway, and never decides."""
    if not key and scope == "decide":
        raise Forbidden(f"this needs an API key that belongs to you, which says who you are; {_GIVE_A_KEY}")
    key = key.strip() if key else None
    if key and not key.isprintable():
        raise Invalid("the key holds a control character; copy it again")
    if url and not key:
        raise Forbidden(f"a gateway named by its address needs an API key; {_GIVE_A_KEY}")
    if url and key:
        return Remote(_checked(url), key)
    if not config.exists():
        raise Invalid(f"there is no {config}; name the configuration with --config, or set NODGATE_URL and NODGATE_KEY")
    settings = load_config(config, known=EVERY_NAME)
    return Remote(_local_address(settings), key or _key_from(settings, scope), is_local=True)


def _checked(url: str) -> str:
    try:
        web_address(url)
    except ValueError as error:
        raise Invalid(f"NODGATE_URL or --url: {error}") from None
    if set(url) & set("@?#"):
        raise Invalid("NODGATE_URL or --url: leave out any password or query; the key goes in NODGATE_KEY")
    return url.rstrip("/")


def _local_address(config: Config) -> str:
    if not config.server.port:
        raise Invalid("with `server.port: 0` the file does not say where the gateway is; set NODGATE_URL")
    return config.local_url


def _key_from(config: Config, scope: Scope) -> str:
    principals = [Principal.of(config.rules, Actor.from_key(name, None)) for name in config.api_keys]
    if scope == "read":
        usable = [each for each in principals if may_all(each, "run.read")]
        partial = [each for each in principals if may(each, "run.read")]
        if partial and not usable:
            usable = partial
            said = f"Only what the key `{usable[0].caller}` may read is shown, as no key has `read-all`."
            print(said, file=sys.stderr)
    else:  # a run that is started with a person's key is on record as theirs
        usable = [
            each for each in principals if each.person is None and may(each, "run.start") and may(each, "workflow.read")
        ]
    if usable:
        return config.api_keys[usable[0].caller].key[0].get_secret_value()
    wanted = "the scope `read-all`" if scope == "read" else f"the scopes `{scope}` and `read`, and no `person`"
    raise Forbidden(f"no key under `api_keys` has {wanted}; add one, or {_GIVE_A_KEY}")
