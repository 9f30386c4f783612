"""Decisions as CSV: one row for each, sent as they are read."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from datetime import datetime, tzinfo

import structlog
from aiohttp.abc import AbstractStreamWriter
from aiohttp.payload import Payload

from nodgate_bot.decision_text import DecisionText, names
from nodgate_bot.platforms.text import visible
from nodgate_bot.words import Words
from nodgate_engine import spreadsheet
from nodgate_engine.records import DecisionRecord, Party

_log = structlog.get_logger()

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_COLUMNS = (
    *("decided", "outcome", "team", "workflow", "title", "amount", "amount-shown"),
    *("approvers", "approver-ids", "delegators", "via", "rejecters", "votes"),
    *("requesters", "requester-ids", "caller", "asked", "policy"),
    *("sent", "result", "writes", "files", "record", "request", "run", "fingerprint"),
)


class Sheet(Payload):
    """If it cannot be finished, its last row says so and the connection breaks, so that browsers report a failure."""

    def __init__(self, pages: AsyncGenerator[list[DecisionRecord], None], say: Words, zone: tzinfo) -> None:
        super().__init__(pages, content_type="text/csv; charset=utf-8")
        self._say = say
        self._zone = zone

    async def write(self, writer: AbstractStreamWriter) -> None:
        headings = [self._say(f"decisions.column.{name}", zone=str(self._zone)) for name in _COLUMNS]
        async with aclosing(self._value) as pages:
            await writer.write((spreadsheet.BYTE_ORDER_MARK + spreadsheet.lines([headings])).encode())
            try:
                async for page in pages:
                    await writer.write(spreadsheet.lines(map(self._row, page)).encode())
            except ConnectionError:  # they have gone
                raise
            except Exception:  # noqa: BLE001 - logged, and said in the file
                _log.exception("download.cut_short")
                await writer.write(spreadsheet.lines([[self._say("decisions.cut-short")]]).encode())
                raise ConnectionAbortedError from None

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a sheet is not read as text")

    def _row(self, decision: DecisionRecord) -> list[str]:
        cells = {name: spreadsheet.text_cell(visible(text)) for name, text in self._texts(decision).items()}
        amount = decision.amount or ""
        cells["amount"] = amount if _NUMBER.fullmatch(amount) else spreadsheet.text_cell(amount)
        cells["decided"] = self._local(decision.decided_at)
        cells["asked"] = self._local(decision.asked_at)
        return [cells[name] for name in _COLUMNS]

    def _texts(self, decision: DecisionRecord) -> dict[str, str]:
        text = DecisionText(decision, self._say)
        approvals = text.votes_that("approved")
        sent = [each for each in decision.writes if each.was_sent]
        record = "unsealed" if not decision.is_sealed else "pruned" if decision.pruned_at else "whole"
        return {
            "outcome": text.outcome,
            "team": decision.team,
            "workflow": decision.workflow,
            "title": text.title,
            "amount-shown": decision.amount_text,
            "approvers": names(vote.by for vote in approvals),
            "approver-ids": _ids(vote.by for vote in approvals),
            "delegators": names(vote.on_behalf_of for vote in decision.votes),
            "via": "; ".join(dict.fromkeys(map(text.via, decision.votes))),
            "rejecters": names(vote.by for vote in text.votes_that("rejected")),
            "votes": "\n".join(map(text.whole_vote, decision.votes)),
            "requesters": names(decision.requesters),
            "requester-ids": _ids(decision.requesters),
            "caller": decision.caller.name,
            "policy": decision.policy,
            "sent": "\n\n".join(f"{each.method} {each.where}\n{each.text}".rstrip() for each in sent),
            "result": text.result,
            "writes": "\n".join(f"{text.write(each)} {each.problem}".rstrip() for each in decision.writes),
            "files": "\n".join(decision.files_sha256),
            "record": self._say(f"decisions.record.{record}"),
            "request": decision.request,
            "run": decision.run,
            "fingerprint": decision.fingerprint,
        }

    def _local(self, iso_time: str) -> str:
        """In the one form that spreadsheets read as a time in every language."""
        return f"{datetime.fromisoformat(iso_time).astimezone(self._zone):%Y-%m-%d %H:%M:%S}"


def _ids(parties: Iterable[Party]) -> str:
    return "; ".join(each.id for each in parties)
