"""`nodgate people import`: proposes entries for `people` from the platforms' groups and from HR's exports.

spreadsheet.py   reads an export
evidence.py      asks the platforms about each member, row and existing entry
linking.py       decides who is one person
proposal.py      names the entries, and writes the YAML
config_file.py   `--write`
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodgate_bot.config import Config
from nodgate_bot.outbound import new_session
from nodgate_bot.people_import import evidence, linking, spreadsheet
from nodgate_bot.people_import.proposal import Proposal, propose
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.roster import Retrier
from nodgate_engine.errors import Invalid
from nodgate_engine.people import Address


@dataclass(frozen=True)
class Import:
    sources: Sequence[str]
    """Addresses of groups, and paths of CSV files."""
    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)
    separate: bool = False


async def run(config: Config, wanted: Import, retrier: Retrier) -> Proposal:
    """It only reads: from the platforms, and from the files that are named."""
    groups = [_group(config, source) for source in wanted.sources if _is_address(source)]
    files = [Path(source) for source in wanted.sources if not _is_address(source)]
    sheets = [spreadsheet.read(path, wanted.encoding, wanted.columns) for path in files]
    rows = [row for sheet in sheets for row in sheet.rows]
    async with new_session() as session:
        offered = {name: PLATFORMS[name].roster(each, session, retrier) for name, each in config.platforms.items()}
        rosters = {name: roster for name, roster in offered.items() if roster}
        for group in groups:
            if group.platform not in rosters:
                raise Invalid(f"{PLATFORMS[group.platform].label} cannot list `{group}`; give a CSV file instead")
        if not rosters:
            raise Invalid("the configuration has no chat platform in which to find these people; add one first")
        clues = await evidence.gather(config, rosters, groups, rows)
    notes = [sheet.summary for sheet in sheets]
    unconfigured = sorted({platform for row in rows for platform in row.ids} - rosters.keys())
    notes += [f"The {name} ids could not be checked or used; add a `{name}` section" for name in unconfigured]
    notes += [warning for roster in rosters.values() for warning in roster.warnings]
    return propose(config, linking.link(clues, list(rosters), separate=wanted.separate), notes)


def _is_address(source: str) -> bool:
    """A path may have a colon too, as on Windows."""
    address = Address.parse(source)
    return address is not None and len(address.platform) > 1 and "/" not in source and not Path(source).exists()


def _group(config: Config, source: str) -> Address:
    group = Address.of(source)
    forms = [form for spec in PLATFORMS.values() for form in spec.approvers if Address.of(form.example).is_group]
    if not any(form.fits(group) for form in forms):
        raise Invalid(f"`{source}` is not a group; write {', '.join(form.example for form in forms)} or a CSV file")
    if group.platform not in config.platforms:
        raise Invalid(f"`{source}` needs a `{group.platform}` section in the configuration; add one")
    return group
