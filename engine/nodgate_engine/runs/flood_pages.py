"""A flood's requests as one person sees them, a batch at a time."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, or_, select, true

from nodgate_engine.access import Principal, teams_for
from nodgate_engine.approvals import inbox, queries
from nodgate_engine.approvals.inbox import InboxFilter
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.directory import Lookups
from nodgate_engine.floods import records as floods
from nodgate_engine.floods.records import Flood
from nodgate_engine.runs.visibility import in_teams
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import participants, requests, runs, votes


class FloodPage(NamedTuple):
    caller: str
    waiting: int
    """How many of the flood's requests wait for this person."""
    ids: list[str]
    """The next of those, most urgent first. If none waits, the next of all that they may see."""


def page(
    tx: Tx, rules: Rules, lookups: Lookups, principal: Principal, flood_id: str, after: str, size: int
) -> FloodPage:
    """Raises NotFound if none of its requests is theirs to see. After the last that waits, it begins again."""
    flood = floods.load(tx, flood_id)
    in_order = (
        select(requests.c.id, _may_see(rules, lookups, principal, flood).label("may_see"))
        .join_from(requests, runs, runs.c.id == requests.c.run_id)
        .where(requests.c.id.in_(floods.items_of(flood_id)))
        .order_by(requests.c.expires_at, requests.c.id)
    )
    visible = {row.id: row.may_see for row in tx.execute(in_order)}
    waiting = inbox.most_urgent(tx, rules, lookups, principal.actor, InboxFilter(flood=flood_id), len(visible))
    if not waiting and not any(visible.values()):
        raise floods.missing(flood_id)

    everything = list(visible)
    later = everything[everything.index(after) + 1 :] if after in visible else everything
    if not waiting:
        return FloodPage(flood.caller, 0, [each for each in later if visible[each]][:size])
    waits = set(waiting)
    ids = [each for each in later if each in waits] or waiting
    return FloodPage(flood.caller, len(waiting), ids[:size])


def _may_see(rules: Rules, lookups: Lookups, principal: Principal, flood: Flood) -> ColumnElement[bool]:
    person = rules.identify(principal.actor.principal)
    if flood.address.casefold() in person.spellings:  # they would have had a card for each
        return true()
    return or_(
        in_teams(teams_for(principal, "run.read")),
        requests.c.policy.in_(queries.policies_of(rules, lookups, person)),
        exists().where(participants.c.request_id == requests.c.id, participants.c.person == person.key),
        exists().where(votes.c.request_id == requests.c.id, votes.c.who == person.key),
    )
