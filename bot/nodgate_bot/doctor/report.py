"""Runs doctor's checks in order, and gathers a redacted report."""

import platform
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from nodgate_bot.app import Gateway, serving
from nodgate_bot.assembly import assembled
from nodgate_bot.config import Config, leftovers
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.doctor import reachability
from nodgate_bot.doctor.checks import (
    check_clock,
    check_connectors,
    check_database,
    check_keys,
    check_workflows,
    kind_of,
)
from nodgate_bot.doctor.findings import Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.doctor.trial import Trial, send_card
from nodgate_bot.outbound import new_session
from nodgate_bot.platforms.slack.doctor import check_slack
from nodgate_bot.platforms.wecom.doctor import check_wecom
from nodgate_bot.reload.files import load_at_start
from nodgate_engine.errors import NodgateError
from nodgate_engine.expressions.masks import MASK
from nodgate_engine.ports import Clock
from nodgate_engine.values import iso
from nodgate_engine.workflow.document import BadFile

# With one of these, no card could go out, and a temporary gateway would only repeat a refused secret.
_STOPS_A_CARD = ("database", "slack.token", "slack.socket", "wecom.credentials", "wecom.robot", "gateway.keys")

_PACKAGES = ("nodgate", "aiohttp", "slack-bolt", "slack-sdk", "SQLAlchemy")
# A file that does not load has no known secrets, so these are masked by their shape.
_LOOKS_SECRET = re.compile(r"(?<=://)[^/\s@]+(?=@)|\bx(?:ox[a-z]|app)-[\w-]+")


async def examine(config: Config, clock: Clock, trial: Trial | None) -> AsyncIterator[Finding]:
    yield ok("config", "the file is valid")
    async with new_session() as session:
        database, has_worker = await check_database(config, clock)
        local = config.local_url
        states = await reachability.readiness(session, local) if config.server.port else None
        visit = Checkup(config, session, clock, served=has_worker or states is not None)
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


async def _checks(visit: Checkup, database: Finding, local: str) -> AsyncIterator[Finding]:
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


async def _running_gateway(visit: Checkup, local: str) -> AsyncIterator[Finding]:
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


async def _send(visit: Checkup, trial: Trial) -> AsyncIterator[Finding]:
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


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in _PACKAGES}
    return packages | {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}


@dataclass
class Report:
    at: str
    versions: dict[str, str] = field(default_factory=_versions)
    modes: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def count(self, level: str) -> int:
        return sum(finding.level == level for finding in self.findings)


async def diagnose(
    path: Path, clock: Clock, trial: Trial | None = None, show: Callable[[Finding], None] = lambda finding: None
) -> Report:
    report = Report(iso(clock()))

    def add(finding: Finding, redact: Callable[[str], str] = str) -> None:
        detail, fix = (_LOOKS_SECRET.sub(MASK, redact(text or "")) for text in (finding.detail, finding.fix))
        report.findings.append(replace(finding, detail=detail, fix=fix or None))
        show(report.findings[-1])

    try:
        config = await load_at_start(path)
    except BadFile as bad:
        for problem in bad.faults:
            add(from_message("config", problem.brief, "correct that line, or start afresh with `nodgate init`"))
        return report
    report.modes, redact = _modes(config), Redactor(config)
    config, left_over = leftovers.disable(config)
    for each in left_over:
        add(warning("config", f"`{each.entry}` names something that has been removed", "take that name out"))
    async for finding in examine(config, clock, trial):
        add(finding, redact)
    return report


def _modes(config: Config) -> dict[str, str]:
    slack, wecom = config.slack, config.wecom
    wecom_ways = [way for way, used in (("callbacks", wecom and wecom.token), ("robot", wecom and wecom.robot)) if used]
    return {
        "slack": "off" if not slack else "socket" if slack.app_token else "callbacks",
        "wecom": "+".join(wecom_ways) or "off",
        "database": kind_of(config),
        "external_resume": "on" if config.external_resume.enabled else "off",
    }
