"""Keeps an edit of `teams` from lifting a switch: a pause, or chat being off, goes along with what leaves its team."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import exists, select

from nodgate_engine import pauses
from nodgate_engine.approvals import chat_switch, external_resume, paused_cards
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, switches
from nodgate_engine.store.tables import runs
from nodgate_engine.teams import UNNAMED
from nodgate_engine.values import dump_json, parse_json

_OWNERS = "teams-owners"
"""The switch that says whose each thing was under the last rules, which a restart would otherwise forget."""
_CONFIGURATION = Actor(principal="configuration", via="files", credential="an edit of `teams`")
# The reason that was given is for the team that gave it.
_INHERITED_PAUSE = "it took over work from a team that was paused"
_INHERITED_CHAT_OFF = "it took over work from a team whose external resume was off"

Owners = dict[str, dict[str, str]]
"""For each kind of thing, the team of each."""


class _Handover(NamedTuple):
    kind: str
    source: str
    target: str
    is_renaming: bool


def follow(tx: Tx, rules: Rules, workflows: Collection[str]) -> None:
    """Call in the transaction that puts the rules in force, once the unfinished runs have moved."""
    pauses.lock(tx)
    before: Owners = parse_json(switches.get(tx, _OWNERS) or "{}")
    owners = _owners(rules, workflows, before)
    if owners == before:
        return
    switches.put(tx, _OWNERS, dump_json(owners))
    handovers = _handovers(rules, before, owners)
    _carry_pauses(tx, rules, [each for each in handovers if each.kind != "policy"])  # a policy writes nothing
    _carry_chat_switches(tx, rules, handovers)


def _owners(rules: Rules, workflows: Collection[str], before: Owners) -> Owners:
    """What has been removed stays with its team, as its runs do, unless another team lists it."""
    teams = rules.teams
    kinds = {
        "workflow": (teams.of_workflow, workflows),
        "key": (teams.of_key, rules.key_rights),
        "policy": (teams.of_policy, rules.policies),
    }
    return {
        kind: {name: team_of(name) or team for name, team in before.get(kind, {}).items()}
        | {name: team_of(name) for name in names}
        for kind, (team_of, names) in kinds.items()
    }


def _handovers(rules: Rules, before: Owners, owners: Owners) -> list[_Handover]:
    known = {UNNAMED, *(team for of_kind in before.values() for team in of_kind.values())}
    moves = {(kind, team, owners[kind][name]) for kind, of_kind in before.items() for name, team in of_kind.items()}
    return [
        _Handover(kind, source, target, is_renaming=source not in rules.teams.names and target not in known)
        for kind, source, target in sorted(moves)
        if source != target
    ]


def _carry_pauses(tx: Tx, rules: Rules, handovers: list[_Handover]) -> None:
    paused = pauses.by_team(tx)
    carried = [each for each in handovers if each.source in paused]
    for each in carried:
        if pauses.own(tx, each.target) is None:
            reason = paused[each.source].reason if each.is_renaming else _INHERITED_PAUSE
            pauses.begin(tx, _CONFIGURATION, reason, each.target)
            paused_cards.redraw(tx, each.target)
    for team in _emptied(tx, rules, carried):
        pauses.end(tx, _CONFIGURATION, "the pause went along with its work", team)


def _carry_chat_switches(tx: Tx, rules: Rules, handovers: list[_Handover]) -> None:
    off = external_resume.teams_off(tx)
    carried = [each for each in handovers if each.source in off]
    for each in carried:
        if not external_resume.is_off(tx, each.target):
            reason = off[each.source].reason if each.is_renaming else _INHERITED_CHAT_OFF
            chat_switch.turn_off_for_team(tx, rules, _CONFIGURATION, reason, each.target)
    for team in _emptied(tx, rules, carried):
        chat_switch.forget(tx, team)


def _emptied(tx: Tx, rules: Rules, handovers: list[_Handover]) -> list[str]:
    """The teams that have left the file, and in which no unfinished run has stayed behind."""
    gone = sorted({each.source for each in handovers}.difference(rules.teams.names))
    is_live = runs.c.finished_at.is_(None)
    return [team for team in gone if not tx.execute(select(exists().where(is_live, runs.c.team == team))).scalar()]
