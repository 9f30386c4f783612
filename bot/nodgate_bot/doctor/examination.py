"""Runs the checks in order."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from nodgate_bot.assembly import assembled
from nodgate_bot.config import Config
from nodgate_bot.doctor import reachability
from nodgate_bot.doctor.clock import check_clock
from nodgate_bot.doctor.connectors import check_connectors
from nodgate_bot.doctor.database import check_database
from nodgate_bot.doctor.files import check_keys, check_workflows
from nodgate_bot.doctor.findings import Finding, Visit, fault, from_message, ok, warning
from nodgate_bot.doctor.slack import check_slack
from nodgate_bot.doctor.trial import Trial, send_card
from nodgate_bot.doctor.wecom import check_wecom
from nodgate_bot.gateway import Gateway, serving
from nodgate_bot.outbound import new_session
from nodgate_engine.errors import NodgateError
from nodgate_engine.ports import Clock

# With one of these, no card could go out, and a temporary gateway would only repeat a refused secret.
_STOPS_A_CARD = ("database", "slack.token", "slack.socket", "wecom.credentials", "wecom.robot", "gateway.keys")


async def examine(config: Config, clock: Clock, trial: Trial | None) -> AsyncIterator[Finding]:
    yield ok("config", "the file is valid")
    async with new_session() as session:
        database, has_worker = await check_database(config, clock)
        local = config.local_url
        states = await reachability.readiness(session, local) if config.server.port else None
        visit = Visit(config, session, clock, served=has_worker or states is not None)
        blocked = False
        try:
            async for finding in _checks(visit, database, local):
                blocked |= finding.level == "fault" and finding.check in _STOPS_A_CARD
                yield finding
            if not visit.served and not trial:
                fix = "start `nodgate serve` and run doctor again, or use --send"
                yield warning("gateway", "none is running, so its address and callbacks were not tried", fix)
            if trial and blocked:
                yield fault("send", "no card was sent", "fix the faults above first")
            elif trial:
                async for finding in _send(visit, trial):
                    yield finding
        except NodgateError as error:
            yield from_message("gateway", str(error), "fix that, and run doctor again")


async def _checks(visit: Visit, database: Finding, local: str) -> AsyncIterator[Finding]:
    config = visit.config
    for finding in (database, *check_workflows(config), *check_keys(config), *reachability.judge_address(config)):
        yield finding
    checks = [check_connectors(visit), check_clock(visit)]
    checks += [check_slack(visit, config.slack)] if config.slack else []
    checks += [check_wecom(visit, config.wecom)] if config.wecom else []
    checks += [_running_gateway(visit, local)] if visit.served else []
    for check in checks:
        async for finding in check:
            yield finding


async def _running_gateway(visit: Visit, local: str) -> AsyncIterator[Finding]:
    config, session = visit.config, visit.session
    for address in dict.fromkeys((local, config.public_url)):
        if states := await reachability.readiness(session, address):
            break
    else:
        fix = "run doctor on the gateway's machine, or correct `server`"
        yield fault("gateway", "one is working on the database, but does not answer at this file's addresses", fix)
        return
    if not await reachability.is_ours(session, config, address):
        fix = "restart it if `signing_keys` changed; otherwise choose another `server.port`"
        yield fault("gateway.keys", f"the gateway at {address} was started with other keys", fix)
        return
    for finding in reachability.judge_states(states):
        yield finding
    async for finding in reachability.check_from_outside(visit):
        yield finding


async def _send(visit: Visit, trial: Trial) -> AsyncIterator[Finding]:
    config = visit.config
    language = next((section.language for section in (config.slack, config.wecom) if section), "en")
    if visit.served:
        async with assembled(config, None if visit.clock is time.time else visit.clock, create=False) as parts:
            findings = await send_card(parts.engine, trial, language)
    else:
        async with _temporary_gateway(config, visit.clock) as (stand_in, gateway):
            yield ok("gateway", "none was running, so doctor started one on an empty database of its own")
            async for finding in reachability.check_from_outside(replace(visit, config=stand_in)):
                yield finding
            findings = await send_card(gateway.engine, trial, language)
    for finding in findings:
        yield finding


@asynccontextmanager
async def _temporary_gateway(config: Config, clock: Clock) -> AsyncIterator[tuple[Config, Gateway]]:
    """It has none of the real runs, workflows or signing keys, so it can move no real work."""
    with TemporaryDirectory(prefix="nodgate-doctor-") as folder:
        changes = {
            "database": SecretStr(f"sqlite:///{folder}/nodgate.db"),
            "workflows": Path(folder),
            "signing_keys": (SecretStr(secrets.token_hex(32)),),
            "marker_folder": None,
            "api_keys": {},
        }
        stand_in = config.model_copy(update=changes)
        async with serving(stand_in, clock) as gateway:
            yield stand_in.on_port(int(gateway.url.rpartition(":")[2])), gateway
