"""The engine's `Reports` port: makes a `chat.send` step into a call for each destination, and sends their parts."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import aiohttp

from nodgate_bot import markdown as markdown_tree
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.config.settings import Config
from nodgate_bot.connectors.report_parts import Report
from nodgate_bot.platforms.destinations import Route, accounts_to_mention, route_to
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.reports import Message, Recipient, Wire, answer
from nodgate_bot.platforms.spec import Platform
from nodgate_bot.words import Words
from nodgate_engine import long_work, passages, slots
from nodgate_engine.calls import Call, Outgoing, Reply, Upload, platform_of_app
from nodgate_engine.errors import NodgateError, StepError, TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.passages import Passage
from nodgate_engine.ports import Chunks, Prover
from nodgate_engine.records import Lane
from nodgate_engine.values import dump_json, sha256
from nodgate_engine.workflow.steps.chat import EVERYONE

if TYPE_CHECKING:
    from nodgate_bot.connectors import ConnectorRegistry

LONGEST_REPORT = 200_000
"""In characters."""
_QUICK_TO_DRAW = 4000
_METHOD = "SEND"
_JSON = {"Content-Type": "application/json; charset=utf-8"}


class ChatReports:
    def __init__(
        self,
        connectors: "ConnectorRegistry",
        config: Config,
        session: aiohttp.ClientSession,
        platforms: Mapping[str, Platform],
        redact: Redactor,
    ) -> None:
        self._connectors = connectors
        self._config = config
        self._session = session
        self._platforms = platforms
        self._redact = redact

    def prepare(
        self,
        to: Sequence[str],
        markdown: str,
        files: Sequence[File],
        mention: Sequence[str],
        context: Mapping[str, Any],
    ) -> list[Call]:
        routes = [route_to(self._config, address) for address in to]
        written = passages.of_template(markdown, context)
        text = passages.text_of(written)
        if len(text) > LONGEST_REPORT:
            raise StepError(
                "LimitError", f"a report has at most {LONGEST_REPORT:,} characters; attach the rest as a file"
            )
        return long_work.result(
            lambda: ("report", self, list(to), written, list(files), list(mention)),
            lambda: self._calls(routes, written, files, mention),
            is_long=len(text) > _QUICK_TO_DRAW,
        )

    def _calls(
        self, routes: Sequence[Route], written: tuple[Passage, ...], files: Sequence[File], mention: Sequence[str]
    ) -> list[Call]:
        text = passages.text_of(written)
        report = Report(markdown_tree.of_pieces(written), files)
        if not report.plain.strip() and not files:
            raise StepError("ValidationError", "the report is empty; give it some `markdown` or a file")
        self._connectors.require_no_secret(text, report.plain, *(file.name for file in files))
        content = {"text": text, "passages": written, "files": tuple(files), "slots": slots.stored(text=text)}
        return [self._call(route, report, mention, content) for route in long_work.paced(routes)]

    async def upload(self, call: Call, file: File, chunks: Chunks) -> Upload:
        async def whole_report() -> AsyncIterator[bytes]:
            yield call.parts[0].text.encode()

        try:
            recipient, wire = self._way(call)
            return await recipient.upload(wire, file, chunks if file.id else whole_report)
        except (StepError, TryLater, Undeliverable) as error:
            return Upload(failure=self._not_sent(error))

    async def send(self, outgoing: Outgoing, prove: Prover | None) -> Reply:
        try:
            recipient, wire = self._way(outgoing.call, outgoing, prove)
            return await recipient.send(wire, outgoing)
        except (StepError, TryLater, Undeliverable) as error:
            return self._not_sent(error)

    async def find(self, outgoing: Outgoing, since: float) -> Reply:
        try:
            recipient, wire = self._way(outgoing.call)
            return answer(await recipient.find(wire, outgoing, since))
        except (StepError, TryLater, Undeliverable) as error:
            return self._not_sent(error)

    def _call(self, route: Route, report: Report, mention: Sequence[str], content: Mapping[str, Any]) -> Call:
        recipient = route.recipient
        accounts = accounts_to_mention(self._config, route, mention)
        words = self._words(route.destination.platform)
        parts = report.parts(route, words, list(accounts.values()), everyone=EVERYONE in mention)
        connector = self._connectors.named(route.connector)
        return Call(
            connector=route.connector,
            target=connector.terms.target,
            method=_METHOD,
            path="",
            where=route.destination.address,
            # With the account, so that an approval does not outlive a change of who has that name.
            mentions=tuple(f"{name} ({accounts[name]})" if name in accounts else name for name in mention),
            lane=recipient.lane or self._lane(route),
            rate_limits=recipient.rate_limits,
            rate_window=recipient.rate_window,
            format=recipient.format,
            destination=route.destination,
            parts=tuple(parts),
            can_be_found=recipient.can_be_found,
            key_lasts=recipient.key_lasts,
            **content,
        )

    def _lane(self, route: Route) -> str:
        """Serial, so that the parts of two reports are not shuffled together."""
        if platform_of_app(route.connector):
            return str(Lane.serial(sha256(route.destination.address.casefold())[:32]))
        return self._connectors.named(route.connector).serial_lane("")

    def _words(self, platform: str) -> Words:
        settings = self._config.platforms.get(platform)
        language = settings.language if settings else PLATFORMS[platform].settings.model_fields["language"].default
        return Words(language, self._config.timezone)

    def _way(self, call: Call, outgoing: Outgoing | None = None, prove: Prover | None = None) -> tuple[Recipient, Wire]:
        route = route_to(self._config, call.where)
        connector = self._connectors.named(route.connector)

        async def post(path: str, body: Message, headers: Mapping[str, str] | None = None) -> Reply:
            if outgoing is None:
                raise Undeliverable("a message can be posted only once its operation has been cleared")
            all_headers = {**_JSON, **(headers or {})}
            request = call.model_copy(
                update={"method": "POST", "path": path, "bodies": (dump_json(body),), "headers": all_headers}
            )
            return await self._connectors.send(request, 0, outgoing.key, outgoing.timeout, prove)

        platform = self._platforms.get(route.destination.platform)
        return route.recipient, Wire(post, connector.base.with_user(None), connector.headers(), self._session, platform)

    def _not_sent(self, error: NodgateError) -> Reply:
        problem = self._redact(str(error))
        if isinstance(error, TryLater):
            return Reply(verdict="not-applied", problem=problem, retry_after=error.after)
        return Reply(verdict="refused", problem=problem)
