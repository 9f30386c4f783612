"""Doctor's report: fit to attach to a bug, so every finding is redacted on its way in."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from nodgate_bot.config import Config, leftovers
from nodgate_bot.config.redaction import MASK, Redactor
from nodgate_bot.doctor.database import kind_of
from nodgate_bot.doctor.examination import examine
from nodgate_bot.doctor.findings import Finding, from_message, warning
from nodgate_bot.doctor.trial import Trial
from nodgate_bot.reloading.history import load_at_start
from nodgate_engine.ports import Clock
from nodgate_engine.values import iso
from nodgate_engine.workflow.document import BadFile

_PACKAGES = ("nodgate", "aiohttp", "slack-bolt", "slack-sdk", "SQLAlchemy")
# A file that does not load has no known secrets, so these are masked by their shape.
_LOOKS_SECRET = re.compile(r"(?<=://)[^/\s@]+(?=@)|\bx(?:ox[a-z]|app)-[\w-]+")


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
