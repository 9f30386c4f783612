"""Doctor's checks that concern no one platform: the files, the database, the clock and the gateway."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from nodgate._network import cause_of
from nodgate_bot.assembly import marker_of
from nodgate_bot.config import Config
from nodgate_bot.config.advice import all_advice
from nodgate_bot.config.loading import SHORTEST_KEY, key_file, read_signing_secrets, sqlite_file
from nodgate_bot.config.stray_files import is_mistyped
from nodgate_bot.doctor.findings import (
    CHECK_THE_PROXY,
    TIMEOUT,
    UNREACHABLE,
    Checkup,
    Finding,
    fault,
    from_message,
    ok,
    warning,
)
from nodgate_bot.doctor.platforms import PlatformDoctor
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.spec import HEALTHY, SHARED
from nodgate_bot.setting_types import LOOPBACK
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Conflict, Invalid, NodgateError, NotFound
from nodgate_engine.keys import derive_keys
from nodgate_engine.ports import Clock
from nodgate_engine.records import Outdated, Signer
from nodgate_engine.services.database import Database, open_database

_CALLBACKS_REFUSED = 300
_DRIFTING = 30
"""Both are seconds by which this machine's clock is off."""
_SHARED_FIX = "stop the other program that is connected as this app, or give this gateway an app of its own"
_RESTART = "read the gateway's log; it needs a restart after a credential changes"
_FIXES_BY_PART = {
    "config": "correct the file if it has a fault, and restart the gateway",
    "rules": "give it the newest files, or run `nodgate rollback` if its own are meant to be in force",
    "workflows": "correct the files that `nodgate check --config nodgate.yml` names",
}

Doctors = Mapping[str, PlatformDoctor]
"""Those of the configured platforms, by name."""

# The files


def check_advice(checkup: Checkup) -> Iterator[Finding]:
    """The warnings of `nodgate check`."""
    for at, advice in all_advice(checkup.config, checkup.workflows, checkup.clock()):
        found = from_message("config", advice, "change that, unless it is meant")
        yield warning(found.check, f"`{'.'.join(map(str, at))}`: {found.detail}", str(found.fix))


def check_folders(config: Config) -> Iterator[Finding]:
    """Those in which a gateway writes, apart from the database's."""
    if not _can_write_in(markers := marker_of(config).path.parent):
        detail = f"this user cannot write in {markers}, so an older copy of the database would go unnoticed"
        yield warning("folders", detail, "set `marker_folder` to a folder that lasts")
    if not config.signing_keys and not key_file(config).exists() and not _can_write_in(key_file(config).parent):
        yield fault("folders", f"this user cannot create {key_file(config)}", "set `signing_keys`")


def _can_write_in(folder: Path) -> bool:
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def check_workflows(checkup: Checkup) -> Iterator[Finding]:
    config = checkup.config
    workflows = checkup.workflows
    if is_mistyped(config.workflows, config.folder):
        yield fault("workflows", f"there is no folder {config.workflows}", "create it, or correct `workflows`")
    elif not workflows:
        yield ok("workflows", f"there is none in {config.workflows}, so only direct approvals can be asked for")
    for problem in (each for workflow in workflows for each in workflow.faults):
        found = from_message("workflows", problem.brief, "correct that line")
        yield warning(found.check, found.detail, str(found.fix)) if problem.warning else found
    if usable := sum(workflow.definition is not None for workflow in workflows):
        yield ok("workflows", f"{usable} of {len(workflows)} can run")


def check_keys(config: Config) -> Iterator[Finding]:
    keys = {f"api_keys.{name}": min(each.key, key=len) for name, each in config.api_keys.items()}
    keys |= {f"signing_keys.{index}": key for index, key in enumerate(config.signing_keys)}
    for name, key in keys.items():
        if len(key.get_secret_value()) < SHORTEST_KEY:
            yield warning("keys", f"`{name}` is short enough to guess", "make one with `openssl rand -hex 32`")
    dotenv = config.folder / ".env"
    if dotenv.is_file() and dotenv.stat().st_mode & 0o007:
        yield warning("keys", ".env is open to every user of this machine", "run `chmod 600 .env`")


# The database


def database_kind(config: Config) -> str:
    return "SQLite" if sqlite_file(config) else "PostgreSQL"


async def check_database(config: Config, clock: Clock) -> tuple[Finding, bool]:
    """Also says whether the database has a worker."""
    url = config.database.get_secret_value()
    try:
        async with open_database(url, clock, create=False, if_older="refuse") as database:
            return await _check_open_database(database, config), await database.has_worker(GATEWAY)
    except NotFound:
        if (file := sqlite_file(config)) and not _can_write_in(file.parent):
            return fault("database", f"it cannot be created in {file.parent}", "name another `database`"), False
        return ok("database", "empty; `nodgate serve` will create the tables"), False
    except Outdated:
        return warning("database", "an earlier release wrote it", "take a backup; `nodgate serve` upgrades it"), False
    except NodgateError as error:
        return from_message("database", str(error), "check `database`, and that this user may write to it"), False


async def _check_open_database(database: Database, config: Config) -> Finding:
    try:
        await database.require_own_keys(GATEWAY, read_signing_secrets(config), key_file(config))
    except (Conflict, Invalid) as error:
        return from_message("database", str(error), "correct `signing_keys`")
    if await database.writes_paused(GATEWAY):
        return warning("database", "all writes are paused", "see why in the console, then run `nodgate pause --lift`")
    if teams := await database.paused_teams(GATEWAY):
        names = ", ".join(team or "the unnamed team" for team in teams)
        fix = "see why in the console, then run `nodgate pause --lift --team NAME`"
        return warning("database", f"the writes of these teams are paused: {names}", fix)
    return ok("database", f"{database_kind(config)} answers, and its schema is current")


# Other systems


async def check_clock(checkup: Checkup) -> AsyncIterator[Finding]:
    """This machine's clock against each platform's."""
    for platform, settings in checkup.config.platforms.items():
        label = PLATFORMS[platform].label
        try:
            async with checkup.session.head(settings.api_url) as reply:
                ahead = checkup.clock() - parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
        except (*UNREACHABLE, ValueError):
            yield warning("clock", f"{label} did not say the time", "run doctor again once it answers")
            continue
        detail = f"this machine is {abs(ahead):.0f} s {'ahead of' if ahead > 0 else 'behind'} {label}"
        fix = "synchronise the clock with NTP; past 300 s, callbacks are refused as stale"
        if abs(ahead) > _CALLBACKS_REFUSED:
            yield fault("clock", detail, fix)
        elif abs(ahead) > _DRIFTING:
            yield warning("clock", detail, fix)
        else:
            yield ok("clock", f"it agrees with {label}'s")


# The gateway, as this machine and the outside see it


def check_public_url(config: Config, doctors: Doctors) -> Iterator[Finding]:
    url = URL(config.public_url)
    fix = "set `server.public_url` to the gateway's https:// address"
    if url.host in LOOPBACK:
        if any(doctor.takes_callbacks for doctor in doctors.values()):
            yield warning("address", f"callbacks need a public address, and {url} is not one", fix)
        elif config.platforms:
            yield warning("address", f"links on cards lead to {url}, which opens only on this machine", fix)
    elif url.scheme == "http":
        yield warning("address", "passwords and keys travel to the gateway unencrypted", fix)


async def check_running_gateway(checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]:
    config = checkup.config
    for address in dict.fromkeys((config.local_url, config.public_url)):
        if states := await readiness(checkup.session, address):
            break
    else:
        fix = "run doctor on the gateway's machine, or correct `server`"
        yield fault("gateway", "one is working on the database, but does not answer at this file's addresses", fix)
        return
    if not await _is_this_gateway(checkup, address):
        fix = "restart it if `signing_keys` changed; otherwise choose another `server.port`"
        yield fault("gateway.keys", f"the gateway at {address} was started with other keys", fix)
        return
    for finding in _check_states(states, doctors):
        yield finding
    async for finding in check_from_outside(checkup, doctors):
        yield finding


async def check_from_outside(checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]:
    """Whether the public address leads to this gateway, and the platforms' callbacks get through to it."""
    address = checkup.config.public_url
    try:
        async with checkup.session.get(f"{address}/healthz", timeout=TIMEOUT, allow_redirects=False) as reply:
            problem = None if reply.status == 200 else f"answers HTTP {reply.status}"
    except UNREACHABLE as error:
        problem = f"does not answer ({cause_of(error)})"
    if not problem and not await _is_this_gateway(checkup, address):
        problem = "is not this gateway, as it does not publish this configuration's keys"
    if problem:
        yield fault("address", f"{address} {problem}", CHECK_THE_PROXY)
        return
    yield ok("address", f"{address} leads to this gateway")
    for doctor in doctors.values():
        if finding := await doctor.check_callback(checkup):
            yield finding


async def readiness(session: aiohttp.ClientSession, address: str) -> dict[str, Any] | None:
    """What `/readyz` says there, or None if no gateway answers."""
    states = await _get_json(session, f"{address}/readyz")
    return states if isinstance(states, dict) and "worker" in states else None


def _check_states(states: dict[str, Any], doctors: Doctors) -> Iterator[Finding]:
    # The check of the database reports a pause, with its fix.
    parts = [part for part in states if part not in ("status", "problems", "writes")]
    down = [part for part in parts if states[part] not in HEALTHY]
    for part in down:
        fix = _SHARED_FIX if states[part] == SHARED else _fix_for(part, doctors)
        yield fault("gateway", f"the running gateway reports `{part}` as {states[part]}", fix)
    if not down:
        yield ok("gateway", f"it is running, and these are up: {', '.join(parts)}")


def _fix_for(part: str, doctors: Doctors) -> str:
    for platform, doctor in doctors.items():
        if part.startswith(f"{platform}_") and doctor.connection_fix:
            return f"{doctor.connection_fix}; {_RESTART}"
    return next((fix for word, fix in _FIXES_BY_PART.items() if word in part), _RESTART)


async def _is_this_gateway(checkup: Checkup, address: str) -> bool:
    """Told by the keys that it publishes."""
    published = await _get_json(checkup.session, f"{address}/.well-known/jwks.json")
    if not isinstance(published, dict) or not isinstance(published.get("keys"), list):
        return False
    ours = Signer(derive_keys(read_signing_secrets(checkup.config))).jwks()["keys"]
    return any(key in published["keys"] for key in ours)


async def _get_json(session: aiohttp.ClientSession, url: str) -> Any:
    try:
        async with session.get(url, timeout=TIMEOUT, allow_redirects=False) as reply:
            return await reply.json()
    except (*UNREACHABLE, ValueError):
        return None
