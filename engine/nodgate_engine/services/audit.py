"""What auditors do: search, verify, sign and export the audit log."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, TextIO

from sqlalchemy import ColumnElement

from nodgate_engine import audit, audit_export, proofs
from nodgate_engine.access import Principal, authorize, teams_for
from nodgate_engine.audit import SearchQuery, SearchResult, Verification
from nodgate_engine.audit_export import ExportOptions
from nodgate_engine.errors import Conflict, OverLimit
from nodgate_engine.messages import message
from nodgate_engine.services.core import Core, Service
from nodgate_engine.store import Tx


class Audit(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._verifying = False

    async def search(
        self, principal: Principal, query: SearchQuery, *, most: int, before: int | None = None
    ) -> SearchResult:
        """The newest entries that match, older than the entry `before`."""
        authorize(principal, "audit.read")
        return await self._store.read(
            lambda tx: audit.search(tx, query, self._seen_by(principal), most=most, before=before)
        )

    async def recent_kinds(self, principal: Principal, besides: Collection[str] = ()) -> set[str]:
        authorize(principal, "audit.read")
        return await self._store.read(lambda tx: audit.recent_kinds(tx, self._seen_by(principal), besides))

    async def verify(
        self, principal: Principal, checkpoints: Sequence[str] = (), retired_keys: Sequence[Any] = ()
    ) -> Verification:
        """Check the whole chain, and that it holds each signed checkpoint. `retired_keys` are public JWKs.

        There is one chain for all teams, so a break anywhere is told. Only the entries that they may see are counted.
        """
        authorize(principal, "audit.read")
        jwks = {"keys": [*self._core.config.signer.jwks()["keys"], *retired_keys]}
        claims = [proofs.verified(each, audit.CHECKPOINT, jwks) for each in checkpoints]

        def check(tx: Tx) -> Verification:
            finding = audit.verify(tx, claims)
            if teams_for(principal, "audit.read") is None:
                return finding
            return replace(finding, entries=audit.count(tx, self._seen_by(principal), up_to=finding.entries))

        # A check holds a database connection to its end, so several at once could starve every other reader.
        if self._verifying:
            raise OverLimit(message("The log is being verified already. Try again when that ends."))
        self._verifying = True
        try:
            return await self._store.read(check)
        finally:
            self._verifying = False

    async def checkpoint(self, principal: Principal) -> str:
        """A signed statement of the log's present end. A broken log is not signed."""
        authorize(principal, "audit.read")
        config = self._core.config

        def sign(tx: Tx) -> str:
            finding = audit.verify(tx)
            if finding.bad_entry is not None:
                raise Conflict(
                    f"the log is broken at entry {finding.bad_entry}, so it is not signed: {finding.problem}"
                )
            return audit.checkpoint(tx, config.signer, config.public_url)

        return await self._store.read(sign)

    async def export(self, principal: Principal, options: ExportOptions, out: TextIO) -> None:
        """Write from one snapshot. It may be of any team, so it is for the command line."""
        authorize(principal, "gateway.manage")
        await self._store.read(lambda tx: audit_export.write(tx, self._core.config, options, out))

    def _seen_by(self, principal: Principal) -> ColumnElement[bool]:
        return audit.seen_by(self._core.rules, teams_for(principal, "audit.read"))
