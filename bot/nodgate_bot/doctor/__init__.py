"""`nodgate doctor`: finds what is wrong with a set-up, and says how to fix it.

The report is fit to attach to a bug, so every finding is redacted on its way in.

    (this file)           `diagnose`, which runs the checks in order
    findings.py           what a check is given and gives back
    checks.py             the files, the database, the clock and the gateway
    approvers.py  connectors.py  policies.py  sign_in.py   the checks of those
    platforms.py          `PlatformDoctor`; a platform's own checks are in its folder's `doctor.py`
    setup_tasks.py        what doctor does in place of its checks: `--find`, `--hold` and `--verify-on`
    temporary_servers.py  what doctor serves when no gateway is running
    trial.py              the test card of `--send`
"""

import platform
import re
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from nodgate_bot.assembly import assembled
from nodgate_bot.config import Config, leftovers
from nodgate_bot.config.loading import surroundings
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.doctor import checks
from nodgate_bot.doctor.checks import Doctors
from nodgate_bot.doctor.connectors import check_connectors
from nodgate_bot.doctor.findings import Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.doctor.policies import check_policies
from nodgate_bot.doctor.setup_tasks import SetupTask
from nodgate_bot.doctor.sign_in import check_sign_in
from nodgate_bot.doctor.temporary_servers import answering_doctor, temporary_gateway
from nodgate_bot.doctor.trial import Trial, send_card
from nodgate_bot.outbound import new_session
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.reload.files import load_at_start
from nodgate_engine.errors import NodgateError
from nodgate_engine.expressions.rendering import MASK
from nodgate_engine.ports import Clock
from nodgate_engine.values import iso
from nodgate_engine.workflow.catalog import load_folder
from nodgate_engine.workflow.document import BadFile

_PACKAGES = ("nodgate", "aiohttp", *(name for spec in PLATFORMS.values() for name in spec.packages), "SQLAlchemy")
# A file that does not load has no known secrets, so these are masked by their shape.
_PASSWORD_IN_A_URL = r"(?<=://)[^/\s@]+(?=@)"  # noqa: S105
_LOOKS_SECRET = re.compile(
    "|".join([_PASSWORD_IN_A_URL, *(spec.token_pattern for spec in PLATFORMS.values() if spec.token_pattern)])
)
# After a fault in one of these no card could go out, and a temporary gateway would only repeat a refused secret.
_BLOCKING_CHECKS = ("database", "gateway.keys")


@dataclass
class Report:
    at: str
    versions: dict[str, str]
    modes: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def count(self, level: str) -> int:
        return sum(finding.level == level for finding in self.findings)


async def diagnose(
    path: Path,
    clock: Clock,
    trial: Trial | None = None,
    show: Callable[[Finding], None] = lambda finding: None,
    setup_task: SetupTask | None = None,
) -> Report:
    """Check the set-up that the file describes. `show` gets each finding as it is made."""
    report = Report(iso(clock()), _versions())

    def add(finding: Finding, redact: Callable[[str], str] = str) -> None:
        detail = _LOOKS_SECRET.sub(MASK, redact(finding.detail))
        fix = finding.fix and _LOOKS_SECRET.sub(MASK, redact(finding.fix))
        report.findings.append(replace(finding, detail=detail, fix=fix or None))
        show(report.findings[-1])

    try:
        config = await load_at_start(path)
    except BadFile as bad:
        for problem in bad.faults:
            add(from_message("config", problem.brief, "correct that line, or start afresh with `nodgate init`"))
        return report
    doctors = _doctors(config)
    report.modes = _modes(config, doctors)
    redact = Redactor(config)
    config, left_over = leftovers.disable(config)
    for each in left_over:
        add(warning("config", f"`{each.entry}` names something that has been removed", "take that name out"))
    async for finding in _examine(config, doctors, clock, trial, setup_task):
        add(finding, redact)
    return report


async def _examine(
    config: Config, doctors: Doctors, clock: Clock, trial: Trial | None, setup_task: SetupTask | None
) -> AsyncIterator[Finding]:
    yield ok("config", "the file is valid")
    async with new_session() as session:
        database, has_worker = await checks.check_database(config, clock)
        states = await checks.readiness(session, config.local_url) if config.server.port else None
        workflows = list(load_folder(config.workflows, surroundings(config)).values())
        checkup = Checkup(config, session, clock, served=has_worker or states is not None, workflows=workflows)
        blocking = {*_BLOCKING_CHECKS, *(check for doctor in doctors.values() for check in doctor.blocking_checks)}
        blocked = False
        try:
            if setup_task:
                async for finding in setup_task.run(checkup, doctors):
                    yield finding
                return
            async for finding in _run_checks(checkup, doctors, database):
                if finding.level == "fault" and finding.check in blocking:
                    blocked = True
                yield finding
            if trial and blocked:
                yield fault("send", "no card was sent", "fix the faults above first")
            elif trial:
                async for finding in _send(checkup, doctors, trial):
                    yield finding
            elif not checkup.served:
                yield warning("gateway", "none is running", "start `nodgate serve`")
        except NodgateError as error:
            yield from_message("gateway", str(error), "fix that, and run doctor again")


async def _run_checks(checkup: Checkup, doctors: Doctors, database: Finding) -> AsyncIterator[Finding]:
    config = checkup.config
    offline = [*checks.check_advice(checkup), database, *checks.check_folders(config), *checks.check_workflows(checkup)]
    for finding in (*offline, *checks.check_keys(config), *checks.check_public_url(config, doctors)):
        yield finding
    online = [check_connectors(checkup), check_sign_in(checkup), checks.check_clock(checkup)]
    for check in (*online, *(doctor.check(checkup) for doctor in doctors.values())):
        async for finding in check:
            yield finding
    for finding in check_policies(checkup):
        yield finding
    async for finding in (checks.check_running_gateway if checkup.served else _check_unserved)(checkup, doctors):
        yield finding


async def _check_unserved(checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]:
    """Whether a gateway could open its port, and would be reached there."""
    async with answering_doctor(checkup) as stand_in:
        findings = [finding async for finding in checks.check_from_outside(stand_in, doctors)]
    for finding in findings:
        yield finding


async def _send(checkup: Checkup, doctors: Doctors, trial: Trial) -> AsyncIterator[Finding]:
    """Send the trial's card through the running gateway, or else through a temporary one."""
    config = checkup.config
    language = next((settings.language for settings in config.platforms.values()), "en")
    if checkup.served:
        clock = None if checkup.clock is time.time else checkup.clock  # None is the database's own
        async with assembled(config, clock, create=False) as parts:
            findings = await send_card(parts.engine, doctors, trial, language)
    else:
        async with temporary_gateway(config, checkup.clock) as gateway:
            yield ok("gateway", "none was running, so doctor started one on an empty database of its own")
            findings = await send_card(gateway.engine, doctors, trial, language)
    for finding in findings:
        yield finding


def _doctors(config: Config) -> Doctors:
    doctors = {name: PLATFORMS[name].doctor(settings) for name, settings in config.platforms.items()}
    return {name: doctor for name, doctor in doctors.items() if doctor}


def _modes(config: Config, doctors: Doctors) -> dict[str, str]:
    modes = {name: "on" if name in config.platforms else "off" for name in PLATFORMS}
    modes |= {name: doctor.mode for name, doctor in doctors.items()}
    modes["database"] = checks.database_kind(config)
    modes["external_resume"] = "on" if config.external_resume.enabled else "off"
    return modes


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in _PACKAGES}
    return packages | {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
