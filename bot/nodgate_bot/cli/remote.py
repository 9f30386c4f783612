"""Calls a running gateway's HTTP API: the one that the configuration describes, or the one at NODGATE_URL."""

import asyncio
import heapq
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp

from nodgate._attachments import Attachment
from nodgate._network import setup_fault
from nodgate_bot.cli.output import printable
from nodgate_bot.config import Config, load_config
from nodgate_bot.config.leftovers import EVERY_NAME
from nodgate_bot.outbound import new_session
from nodgate_bot.setting_types import web_address
from nodgate_engine.access import Principal, may, teams_for
from nodgate_engine.approvals.policy import Scope
from nodgate_engine.errors import Forbidden, Invalid, NodgateError, NotFound, Unavailable
from nodgate_engine.people import Actor
from nodgate_engine.values import check_json, parse_json

_GIVE_A_KEY = "pass yours in NODGATE_KEY or as --key"
_CHECK_ADDRESS = "start it with `nodgate serve`, or check NODGATE_URL"
_WANTED = {
    "read": "the scope `read-all`",
    "run": "the scopes `run` and `read`, and no `person`",
}
_UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=300)


class _Fields(dict[str, Any]):
    """An object in the gateway's answer."""

    def __missing__(self, name: str) -> Any:
        raise NodgateError(f"the gateway's answer has no `{name}`; if it is older than this command, upgrade it first")


def _as_fields(value: Any) -> Any:
    if isinstance(value, dict):
        return _Fields((name, _as_fields(inner)) for name, inner in value.items())
    return [_as_fields(each) for each in value] if isinstance(value, list) else value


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

    def execution(self, run: str, wait: float = 0) -> dict[str, Any]:
        """The gateway holds its answer for up to `wait` seconds while the run goes on."""
        found: dict[str, Any] = self.get(execution_path(run), wait=f"{wait:.3f}")
        return found

    def has(self, run: str) -> bool:
        with suppress(NotFound):
            return bool(self.get(execution_path(run), includeInput="false", includeOutput="false"))
        return False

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
            cause = setup_fault(error) or f"{error.os_error}; {_CHECK_ADDRESS}"
            raise Unavailable(f"cannot reach the gateway at {self.url}: {cause}") from None
        except aiohttp.ClientHttpProxyError as error:
            raise Unavailable(f"cannot reach the gateway at {self.url}: {setup_fault(error)}") from None
        except (aiohttp.ClientError, TimeoutError):
            doubt = "" if method == "GET" else ", so this may or may not have been done; look before you try again"
            raise Unavailable(f"the gateway at {self.url} did not answer{doubt}") from None
        return self._read(status, text)

    def _read(self, status: int, text: bytes) -> Any:
        refusal = Unavailable if status in (429, 502, 503, 504) else NodgateError
        refusal = NotFound if status == 404 else refusal
        try:
            body = parse_json(text)
            if status in (200, 201):
                return _as_fields(body)
            message = f"the gateway does not know this key; {_GIVE_A_KEY}" if status == 401 else str(body["message"])
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answered {status}, and not as a gateway does; {_CHECK_ADDRESS}"
        raise refusal(printable(message))


def list_runs(gateways: Sequence[Remote], path: str, statuses: list[str], page: int, size: int) -> dict[str, Any]:
    """One page of the runs that any of these keys may read, newest first."""
    if len(gateways) == 1:
        found: dict[str, Any] = gateways[0].get(path, statuses=statuses, page=page, size=size)
        return found
    totals = {}

    def runs_of(gateway: Remote) -> Iterator[dict[str, Any]]:
        for number in count(1):
            found = gateway.get(path, statuses=statuses, page=number)
            totals[gateway] = found["total"]
            yield from found["results"]
            if len(found["results"]) < found["size"]:
                return

    newest = heapq.merge(*map(runs_of, gateways), key=lambda run: str(run["id"]), reverse=True)
    results = list(islice(newest, (page - 1) * size, page * size))
    return {"total": sum(totals.values()), "page": page, "size": size, "results": results}


def workflow_path(workflow: str) -> str:
    return f"/api/workflows/workflow/{_segment(workflow)}"


def execution_path(run: str) -> str:
    return f"/api/workflows/executions/{_segment(run)}"


def _segment(name: str) -> str:
    if not name.strip(".") or not name.isprintable():
        raise Invalid("that is not an id; `nodgate list` shows the runs and their workflows")
    return quote(name, safe="")


def connect(
    config: Path, url: str | None, key: str | None, scope: Scope, *, workflow: str | None = None, run: str | None = None
) -> Remote:
    """Find the gateway and a key. Of the file's keys, one is taken that reaches this `workflow` or `run`."""
    *others, last = for_each_team(config, url, key, scope, workflow)
    return next((each for each in others if run is None or each.has(run)), last)


def for_each_team(
    config: Path, url: str | None, key: str | None, scope: Scope, workflow: str | None = None
) -> list[Remote]:
    """With the given key, or else one from the file for each team. Those go only to its gateway, and never decide."""
    if not key and scope == "decide":
        raise Forbidden(f"this needs an API key that belongs to you, which says who you are; {_GIVE_A_KEY}")
    key = key.strip() if key else None
    if key and not key.isprintable():
        raise Invalid("the key holds a control character; copy it again")
    if url and not key:
        raise Forbidden(f"a gateway named by its address needs an API key; {_GIVE_A_KEY}")
    if url and key:
        return [Remote(_checked(url), key)]
    if not config.exists():
        raise Invalid(f"there is no {config}; name the configuration with --config, or set NODGATE_URL and NODGATE_KEY")
    settings = load_config(config, known=EVERY_NAME)
    address = _local_address(settings)
    return [Remote(address, each, is_local=True) for each in ([key] if key else _keys_from(settings, scope, workflow))]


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


def _keys_from(config: Config, scope: Scope, workflow: str | None) -> list[str]:
    """For each team, the first key that will do. With a `workflow`, only for its team."""
    rules = config.rules
    working = (name for name, key in rules.key_rights.items() if not key.has_expired(time.time()))
    usable = [Principal.of(rules, Actor.from_key(name, None)) for name in working]
    if scope == "operate":  # all that might, as one with `run` alone cancels only its own runs
        cancelling = [each.caller for each in usable if not each.person and may(each, "run.cancel")]
        if not cancelling:
            raise Forbidden(f"no key under `api_keys` has the scope `operate` or `run`, and no `person`; {_GIVE_A_KEY}")
        return [config.api_keys[name].key[0].get_secret_value() for name in cancelling]
    if workflow is not None:
        usable = [each for each in usable if each.key_team == rules.teams.of_workflow(workflow)]
    if scope == "read":
        usable = [each for each in usable if may(each, "run.read")]
        usable.sort(key=lambda each: not teams_for(each, "run.read"))
    else:  # a run that is started with a person's key is on record as theirs
        usable = [each for each in usable if not each.person and may(each, "run.start") and may(each, "workflow.read")]
        usable.sort(key=lambda each: bool(workflow and each.key and not each.key.may_start(workflow)))
    chosen: dict[str | None, Principal] = {}
    for each in usable:
        chosen.setdefault(each.key_team, each)
    if not chosen:
        where = "in this workflow's team" if workflow and config.teams else "under `api_keys`"
        raise Forbidden(f"no key {where} has {_WANTED[scope]}; add one, or {_GIVE_A_KEY}")
    for each in chosen.values():
        if scope == "read" and not teams_for(each, "run.read"):
            of_team = " of its team" if config.teams else ""
            said = f"Only what the key `{each.caller}` may read is shown, as no key{of_team} has `read-all`."
            print(said, file=sys.stderr)
    return [config.api_keys[each.caller].key[0].get_secret_value() for each in chosen.values()]
