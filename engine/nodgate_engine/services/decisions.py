"""What auditors do with decisions: filter them, download them, and take the evidence of one."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from functools import partial
from typing import NamedTuple

from nodgate_engine import proofs
from nodgate_engine.access import Principal, Resource, authorize, teams_for
from nodgate_engine.approvals import ownership, requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.decisions import evidence, queries, records
from nodgate_engine.decisions.queries import DecisionFilter, Place, Teams
from nodgate_engine.decisions.records import DecisionRecord
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.messages import message
from nodgate_engine.services.core import Core, Service
from nodgate_engine.store import Tx

# The event loop serves others only between pages.
_IDS_AT_A_TIME = 2000
_RECORDS_AT_A_TIME = 25


class DecisionPage(NamedTuple):
    decisions: list[DecisionRecord]
    total: int
    """On all pages."""
    next: Place | None
    workflows: list[str]
    """Some that have been decided on lately, whatever the filter."""


class DecisionExport(NamedTuple):
    total: int
    pages: AsyncGenerator[list[DecisionRecord], None]


class Decisions(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._export_turn = asyncio.Lock()
        """Held to read one page. Downloads queue here, so that many of them make no tap later than one does."""

    async def page(self, principal: Principal, wanted: DecisionFilter, after: Place | None, size: int) -> DecisionPage:
        """The newest decisions of their teams that match, older than `after`."""
        teams = self._teams(principal, wanted)
        rules = self._core.rules

        def read(tx: Tx) -> DecisionPage:
            matching = queries.conditions(tx, rules, teams, wanted)
            places = queries.newest(tx, matching, after, size + 1)
            has_more = len(places) > size
            total = queries.count(tx, matching) if has_more or after else len(places)
            found = records.load(tx, rules, [each.request_id for each in places[:size]], "summary")
            return DecisionPage(found, total, places[size - 1] if has_more else None, queries.workflows(tx, teams))

        return await self._store.read(read)

    async def export(self, principal: Principal, wanted: DecisionFilter, typed: Mapping[str, str]) -> DecisionExport:
        """All that match now, a page at a time, each from a transaction of its own. `typed` is for the audit log."""
        teams = self._teams(principal, wanted)
        matching = await self._store.read(lambda tx: queries.conditions(tx, self._core.rules, teams, wanted))
        ids: list[str] = []
        last = None
        while page := await self._store.read(
            partial(queries.newest, matching=matching, after=last, most=_IDS_AT_A_TIME)
        ):
            ids += (each.request_id for each in page)
            last = page[-1]

        covered = teams if wanted.team is None else frozenset([wanted.team])
        await self._store.write(lambda tx: _note_export(tx, principal, covered, typed))
        return DecisionExport(len(ids), self._pages(ids))

    async def evidence(self, principal: Principal, request_id: str) -> bytes:
        """The signed evidence file of a closed request."""
        authorize(principal, "audit.read")
        config = self._core.config

        def read(tx: Tx) -> tuple[Request, DecisionRecord]:
            request = requests.load(tx, request_id)
            team = ownership.team_of(tx, request.run_id)
            authorize(principal, "audit.read", Resource(f"request {request_id}", team=team))
            if request.state == "pending":
                raise Conflict(message("this request is still open, so there is no decision to prove"))
            (decision,) = records.load(tx, config.rules, [request_id], "everything")
            if not decision.is_sealed:
                raise Conflict(
                    message(
                        "the gateway cannot vouch for this request: it was altered in the database, or has no seal"
                        " under a present signing key. The audit log has what happened to it"
                    )
                )
            return request, decision

        request, decision = await self._store.read(read)
        proof = proofs.for_approval(config.signer, config.public_url, request) if request.state == "approved" else None
        details = {"actor": principal.actor, "request": request_id}
        await self._store.write(lambda tx: tx.audit("evidence.downloaded", request.run_id, **details))
        now = self._store.clock()
        return await asyncio.to_thread(evidence.write, config.signer, config.public_url, now, decision, proof)

    def _teams(self, principal: Principal, wanted: DecisionFilter) -> Teams:
        authorize(principal, "audit.read")
        teams = teams_for(principal, "audit.read")
        if wanted.team is not None and teams is not None and wanted.team not in teams:
            raise NotFound(message("there is no team {team}", team=wanted.team))
        return teams

    async def _pages(self, ids: list[str]) -> AsyncGenerator[list[DecisionRecord], None]:
        for start in range(0, len(ids), _RECORDS_AT_A_TIME):
            wanted = ids[start : start + _RECORDS_AT_A_TIME]
            async with self._export_turn:
                page = await self._store.read(
                    partial(records.load, rules=self._core.rules, request_ids=wanted, depth="writes")
                )
            if len(page) < len(wanted):
                raise Conflict(message("a request has been deleted from the database"))
            yield page


def _note_export(tx: Tx, principal: Principal, teams: Teams, typed: Mapping[str, str]) -> None:
    """Each team's log gets an entry. With several, the filter is left out, as it may name what is another team's."""
    details = {"filter": dict(typed)} if teams is None or len(teams) == 1 else {}
    for team in [None] if teams is None else sorted(teams):
        tx.audit("decisions.downloaded", None, team=team, actor=principal.actor, **details)
