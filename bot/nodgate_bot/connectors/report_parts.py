"""Cuts a report into the parts that one destination gets: its messages, its files, and last its mentions."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

from nodgate_bot import markdown
from nodgate_bot.markdown import Block, Document, Paragraph, Span
from nodgate_bot.platforms.destinations import Route, require_takes_files
from nodgate_bot.platforms.reports import Recipient
from nodgate_bot.platforms.text import clip
from nodgate_bot.words import Words
from nodgate_engine.calls import ReportPart
from nodgate_engine.errors import StepError
from nodgate_engine.files import File

_MOST_WITHOUT_A_FILE = 20
_LONG_ANYWHERE = 40_000
"""In characters. Such a report is not drawn only to count its messages."""
_WHOLE_REPORT = "report.txt"
_LONGEST_OPENING = 500
"""In characters, so that it fits one message of any platform even in Chinese."""
_SHORTEST_BEGINNING = 60


class Report:
    """One report, drawn once for each kind of recipient however many destinations it has."""

    def __init__(self, document: Document, files: Sequence[File]) -> None:
        self._document = document
        self._files = files
        self._drawn: dict[type[Recipient], list[ReportPart]] = {}

    @cached_property
    def plain(self) -> str:
        return markdown.plain(self._document)

    def parts(self, route: Route, words: Words, accounts: Sequence[str], *, everyone: bool) -> list[ReportPart]:
        """Raises StepError if the destination cannot take all of it."""
        parts = [*self._text_parts(route, words), *self._file_parts(route)]
        if accounts or everyone:
            text = words("report.see-above")
            parts.append(ReportPart(message=route.recipient.mention(text, accounts, everyone=everyone), text=text))
        return parts

    def _text_parts(self, route: Route, words: Words) -> list[ReportPart]:
        recipient = route.recipient
        if not self.plain.strip():
            return []
        if not recipient.why_no_files and self._is_long_for(recipient):
            opening = _opening(self._document, words("report.in-file", file=_WHOLE_REPORT))
            return [*recipient.messages(opening), self._as_file()]
        messages = self._messages(recipient)
        if len(messages) > _MOST_WITHOUT_A_FILE:
            problem = f"the report would take {len(messages)} messages in `{route.destination.address}`"
            limit = f"which takes {_MOST_WITHOUT_A_FILE} and no file"
            raise StepError("LimitError", f"{problem}, {limit}: {recipient.why_no_files}, or shorten it")
        return messages

    def _is_long_for(self, recipient: Recipient) -> bool:
        return len(self.plain) > _LONG_ANYWHERE or len(self._messages(recipient)) > recipient.most_messages

    def _messages(self, recipient: Recipient) -> list[ReportPart]:
        if type(recipient) not in self._drawn:
            self._drawn[type(recipient)] = recipient.messages(self._document)
        return self._drawn[type(recipient)]

    def _as_file(self) -> ReportPart:
        """Plain text, as a viewer of the Markdown itself would hide links' targets and fetch its images."""
        content = self.plain.encode()
        digest = hashlib.sha256(content).hexdigest()
        return ReportPart(file=File(id="", name=_WHOLE_REPORT, size=len(content), sha256=digest), text=self.plain)

    def _file_parts(self, route: Route) -> list[ReportPart]:
        for file in self._files:
            require_takes_files(route)
            if problem := route.recipient.file_problem(file):
                raise StepError("ValidationError", f"`{route.destination.address}`: {problem}")
        return [ReportPart(file=file, text=file.name) for file in self._files]


def _opening(document: Document, note: str) -> Document:
    """The first blocks, the beginning of the next as plain text, and the note."""
    kept: list[Block] = []
    room = _LONGEST_OPENING
    for block in document.blocks:
        text = markdown.plain(Document.of(block))
        if len(text) > room:
            kept.append(Paragraph.of(clip(text, max(room, _SHORTEST_BEGINNING))))
            break
        kept.append(block)
        room -= len(text) + 1
    return Document.of(*kept, Paragraph.of(Span(note, bold=True)))
