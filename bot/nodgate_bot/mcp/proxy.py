"""An MCP server in front of another, which holds tool calls to the rules."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import structlog
from mcp import Client, MCPError
from mcp.server import Server
from mcp.types import (
    INTERNAL_ERROR,
    CallToolRequestParams,
    CallToolResult,
    InputRequiredResult,
    InputResponseRequestParams,
    ListToolsResult,
    NotificationParams,
    ServerCapabilities,
)

import nodgate
from nodgate._question import Options, Question
from nodgate_bot.mcp.answers import say
from nodgate_bot.mcp.callers import ANYONE, STDIO, Background, Context, Request, client_of, on_cancellation, request_of
from nodgate_bot.mcp.connections import MOST_OVER_HTTP, Connections
from nodgate_bot.mcp.gating import GatedCall
from nodgate_bot.mcp.roots import Roots, roots_of
from nodgate_bot.mcp.rules import Rule, Rules
from nodgate_bot.mcp.tickets import Tickets
from nodgate_bot.mcp.upstream import Upstream
from nodgate_engine.errors import Unavailable
from nodgate_engine.values import check_json

_GRACE = 1.0
_INSTRUCTIONS = (
    "Some tools wait for a person's approval. After an answer that starts with PENDING, "
    "call the tool again later with exactly the same arguments to get its result."
)

log = structlog.get_logger()


@asynccontextmanager
async def proxying(
    gateway: nodgate.Client, tickets: Tickets, wait: float, upstream: Upstream, rules: Rules
) -> AsyncIterator[Server[Any]]:
    proxy = _Proxy(gateway, tickets, wait, upstream, rules)
    try:
        client = await upstream.refresh()
        for warning in rules.check_against({name: tool.input_schema for name, tool in upstream.tools.items()}):
            log.warning(str(warning))
        server: Server[Any] = Server(
            rules.name,
            instructions="\n\n".join(filter(None, [client.instructions, _INSTRUCTIONS])),
            on_list_tools=proxy.list_tools,
            on_call_tool=proxy.call_tool,
            **_passed_through(proxy, client.server_capabilities),
        )
        on_cancellation(server, proxy.cancelled)
        server.add_notification_handler("notifications/roots/list_changed", NotificationParams, proxy.roots_changed)
        yield server
    finally:
        await proxy.stop()


class _Proxy:
    def __init__(
        self, gateway: nodgate.Client, tickets: Tickets, wait: float, upstream: Upstream, rules: Rules
    ) -> None:
        self._gateway, self._tickets, self._wait = gateway, tickets, wait
        self._connections, self._rules = Connections(upstream), rules
        self._calls: dict[str, GatedCall] = {}
        self._withdrawals: dict[str, asyncio.Task[None]] = {}
        self._background = Background()
        self._stdio_roots: Roots | None = None

    async def list_tools(self, context: Context, params: object) -> Any:
        async def listed(upstream: Upstream) -> ListToolsResult:
            await upstream.refresh()
            tools = upstream.tools.values()
            return ListToolsResult(tools=[tool for tool in tools if not self._rules.always_denies(tool.name)])

        return await self.read(context, params, listed)

    async def read(self, context: Context, params: object, ask: Callable[[Upstream], Awaitable[Any]]) -> Any:
        try:
            if isinstance(roots := await self._roots(context, params), InputRequiredResult):
                return roots
            async with self._connections.using(roots) as upstream:
                return await ask(upstream)
        except Unavailable as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None

    async def call_tool(self, context: Context, params: CallToolRequestParams) -> CallToolResult | InputRequiredResult:
        tool, arguments = params.name, params.arguments or {}
        try:
            check_json(arguments)
        except ValueError as error:
            return say("refused", f"the arguments are not plain JSON: {error}")
        try:
            if isinstance(roots := await self._roots(context, params), InputRequiredResult):
                return roots
            async with self._connections.using(roots) as upstream:
                if tool not in upstream.tools:
                    return say("refused", "there is no such tool; list the tools again")
                rule = self._rules.choose(tool, upstream.with_defaults(tool, arguments))
                if rule.then == "deny":
                    return say("denied", f" ({rule.reason})" if rule.reason else "")
                if rule.then == "allow":
                    client, progress = await upstream.client(), context.session.report_progress
                    return (await upstream.call(client, tool, arguments, self._rules.call_timeout, progress))[1]
        except Unavailable as error:
            return say("refused", str(error))
        return await self._gated(context, tool, arguments, rule, roots)

    def cancelled(self, request: Request, timed_out: bool) -> None:
        for ticket, call in self._calls.items():
            if call.callers.leave(request) and not timed_out and ticket not in self._withdrawals:
                self._withdrawals[ticket] = self._background.start(self._withdraw(ticket, call))

    async def roots_changed(self, context: Context, params: object) -> None:
        for call in self._calls.values():
            call.callers.drop(client_of(context))

    async def stop(self) -> None:
        if self._withdrawals:  # a client often cancels on its way out
            await asyncio.wait(self._withdrawals.values(), timeout=_GRACE)
        await self._background.stop()
        await self._connections.close()

    async def _roots(self, context: Context, params: object) -> Roots | InputRequiredResult | None:
        client, roots = client_of(context), await roots_of(context, params)
        self._connections.most = 1 if client == STDIO else MOST_OVER_HTTP
        if isinstance(roots, InputRequiredResult):
            # A listing cannot be answered with a question.
            last = self._stdio_roots if client == STDIO else None
            return roots if isinstance(params, InputResponseRequestParams) else last
        self._stdio_roots = roots if client == STDIO else None
        for call in self._calls.values():
            if client != ANYONE and call.roots != roots:
                call.callers.drop(client)
        return roots

    async def _withdraw(self, ticket: str, call: GatedCall) -> None:
        try:
            if await call.withdraw():
                self._tickets.forget(ticket)
                self._calls.pop(ticket, None)
        finally:
            del self._withdrawals[ticket]

    async def _gated(
        self, context: Context, tool: str, arguments: dict[str, Any], rule: Rule, roots: Roots | None
    ) -> CallToolResult:
        name, options = f"{self._rules.name}.{tool}", self._options(tool, arguments, rule)
        if roots:  # they decide what a path means, so the approver sees them, and they tell calls apart
            options["message"] = f"{rule.reason}\nRoots: {roots}".strip()
        take_ticket = partial(self._tickets.take, self._connections.first.identity, name, arguments, options)
        if withdrawal := self._withdrawals.get(take_ticket()):
            await asyncio.wait([withdrawal], timeout=_GRACE)
        ticket, request = take_ticket(), request_of(context)
        call = self._calls.get(ticket)
        # A setback that nobody heard of is stale by now; the gateway knows how things stand.
        if call is None or (call.ending and not call.ending.final):
            question = Question(name, arguments, options, ticket)
            call = self._calls[ticket] = GatedCall(self._gateway, self._connections, roots, self._rules, tool, question)
            self._background.start(call.carry_out())
        call.listeners.append(context.session.report_progress)
        try:
            with call.callers.waiting(request):
                for event, seconds in ((call.ended, self._wait), (call.asked, _GRACE)):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(event.wait(), seconds)
        finally:
            call.listeners.remove(context.session.report_progress)
        if call.callers.has_left(request):  # over HTTP, a cancellation does not stop the handler
            return call.so_far
        if call.ended.is_set() and self._calls.get(ticket) is call:
            del self._calls[ticket]
        if call.ending and call.ending.final:
            self._tickets.collected(ticket)
        return call.collect()

    def _options(self, tool: str, arguments: dict[str, Any], rule: Rule) -> Options:
        secret = self._rules.secrets(tool) & arguments.keys()
        options = Options(
            secret=sorted(secret),
            editable=sorted(set(rule.editable) & arguments.keys() - secret),
            message=rule.reason,
            timeout=rule.timeout,
            report_within=self._rules.call_timeout + 300,
        )
        if rule.policy:
            options["policy"] = rule.policy
        return options


def _passed_through(proxy: _Proxy, offered: ServerCapabilities) -> dict[str, Any]:
    def relay(send: Callable[[Client, Any], Awaitable[Any]]) -> Callable[[Context, Any], Awaitable[Any]]:
        return lambda context, params: proxy.read(
            context, params, lambda upstream: upstream.read(lambda client: send(client, params))
        )

    def cursor(params: Any) -> str | None:
        return params.cursor if params else None

    handlers = {}
    if offered.resources:
        handlers["on_list_resources"] = relay(lambda client, p: client.list_resources(cursor=cursor(p)))
        handlers["on_list_resource_templates"] = relay(
            lambda client, p: client.list_resource_templates(cursor=cursor(p))
        )
        handlers["on_read_resource"] = relay(lambda client, p: client.read_resource(p.uri))
    if offered.prompts:
        handlers["on_list_prompts"] = relay(lambda client, p: client.list_prompts(cursor=cursor(p)))
        handlers["on_get_prompt"] = relay(lambda client, p: client.get_prompt(p.name, p.arguments))
    if offered.completions:
        handlers["on_completion"] = relay(
            lambda client, p: client.complete(p.ref, p.argument.model_dump(), p.context and p.context.arguments)
        )
    return handlers
