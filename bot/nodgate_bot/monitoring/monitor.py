"""Attaches metrics, log lines and traces to a gateway that is about to serve."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from nodgate_bot import logs
from nodgate_bot.assembly import Assembly
from nodgate_bot.monitoring import ids
from nodgate_bot.monitoring.metrics import Metrics, Parts
from nodgate_bot.monitoring.milestones import Milestones
from nodgate_bot.monitoring.routes import route_of
from nodgate_bot.reloading import report
from nodgate_engine.errors import Invalid
from nodgate_engine.store.duties import Perform
from nodgate_engine.store.queue import Job
from nodgate_engine.store.transaction import Entry

if TYPE_CHECKING:
    from nodgate_bot.monitoring.tracing import Tracing


class Monitor:
    def __init__(self, parts: Assembly, states: Parts, tracing: "Tracing | None") -> None:
        self.metrics = Metrics(parts.engine.store, states, lambda: report.for_metrics(parts))
        self.middlewares = [_timing(self.metrics)]
        self._listeners = [self.metrics.count, Milestones().note]
        if tracing:
            self.middlewares.append(tracing.middleware())
            self._listeners.append(tracing.note)
            parts.engine.worker.wrap(tracing.around_job)
            parts.session.trace_configs.append(tracing.for_sends())
        parts.engine.worker.wrap(_with_ids)
        parts.engine.store.on_commit = self._committed

    def _committed(self, entries: Sequence[Entry]) -> None:
        for listener in self._listeners:
            listener(entries)


@asynccontextmanager
async def monitored(parts: Assembly, states: Parts) -> AsyncIterator[Monitor]:
    tracing = _tracing(parts)
    try:
        yield Monitor(parts, states, tracing)
    finally:
        if tracing:
            await asyncio.to_thread(tracing.close)


def _tracing(parts: Assembly) -> "Tracing | None":
    setting = os.environ.get
    asked = setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or setting("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not asked or setting("OTEL_SDK_DISABLED", "").lower() == "true" or setting("OTEL_TRACES_EXPORTER") == "none":
        return None
    if (setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or setting("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        raise Invalid("traces are not sent over gRPC: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use port 4318")
    try:
        from nodgate_bot.monitoring.tracing import Tracing
    except ImportError:
        raise Invalid(
            "an OTLP endpoint is set: install nodgate with the `otel` extra, or set OTEL_SDK_DISABLED=true"
        ) from None
    return Tracing(parts.engine.store)


def _timing(metrics: Metrics) -> Middleware:
    @web.middleware
    async def timed(request: web.Request, handler: Handler) -> web.StreamResponse:
        logs.subject.set(ids.named_by(request.match_info.get("id", "")))
        began = time.perf_counter()
        try:
            response = await handler(request)
        except web.HTTPException as redirect:
            metrics.answered(route_of(request), redirect.status, time.perf_counter() - began)
            raise
        metrics.answered(route_of(request), response.status, time.perf_counter() - began)
        return response

    return timed


def _with_ids(perform: Perform) -> Perform:
    def bound(job: Job, loaded: Any) -> Awaitable[None]:
        # Left set: the job has a task of its own, in which its failure is logged too.
        logs.subject.set(ids.of_job(job, loaded))
        return perform(job, loaded)

    return bound
