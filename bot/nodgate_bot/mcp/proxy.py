"""An MCP server in front of another, which holds tool calls to the rules."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
from mcp import Client, MCPError
from mcp.server import Server
from mcp.types import INTERNAL_ERROR, CallToolRequestParams, CallToolResult, ListToolsResult, ServerCapabilities

import nodgate
from nodgate._question import Options, Question
from nodgate_bot.mcp.answers import say
from nodgate_bot.mcp.gating import GatedCall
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
        yield Server(
            rules.name,
            instructions="\n\n".join(filter(None, [client.instructions, _INSTRUCTIONS])),
            on_list_tools=proxy.list_tools,
            on_call_tool=proxy.call_tool,
            **_passed_through(upstream, client.server_capabilities),
        )
    finally:
        await proxy.stop()
        await upstream.close()


class _Proxy:
    def __init__(
        self, gateway: nodgate.Client, tickets: Tickets, wait: float, upstream: Upstream, rules: Rules
    ) -> None:
        self._gateway, self._tickets, self._wait = gateway, tickets, wait
        self._upstream, self._rules = upstream, rules
        self._calls: dict[str, GatedCall] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def list_tools(self, context: object, params: object) -> ListToolsResult:
        try:
            await self._upstream.refresh()
        except Unavailable as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None
        tools = self._upstream.tools.values()
        return ListToolsResult(tools=[tool for tool in tools if not self._rules.always_denies(tool.name)])

    async def call_tool(self, context: object, params: CallToolRequestParams) -> CallToolResult:
        tool, arguments = params.name, params.arguments or {}
        try:
            check_json(arguments)
        except ValueError as error:
            return say("refused", f"the arguments are not plain JSON: {error}")
        if tool not in self._upstream.tools:
            return say("refused", "there is no such tool; list the tools again")
        rule = self._rules.choose(tool, arguments)
        if rule.then == "deny":
            return say("denied", f" ({rule.reason})" if rule.reason else "")
        if rule.then == "ask":
            return await self._gated(tool, arguments, rule)
        try:
            client = await self._upstream.client()
        except Unavailable as error:
            return say("refused", str(error))
        return (await self._upstream.call(client, tool, arguments, self._rules.call_timeout))[1]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _gated(self, tool: str, arguments: dict[str, Any], rule: Rule) -> CallToolResult:
        name, options = f"{self._rules.name}.{tool}", self._options(tool, arguments, rule)
        ticket = self._tickets.take(self._upstream.identity, name, arguments, options)
        call = self._calls.get(ticket)
        # A setback that nobody heard of is stale by now; the gateway knows how things stand.
        if call is None or (call.ending and not call.ending.final):
            question = Question(name, arguments, options, ticket)
            call = self._calls[ticket] = GatedCall(self._gateway, self._upstream, self._rules, tool, question)
            task = asyncio.create_task(call.carry_out())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        for event, seconds in ((call.ended, self._wait), (call.asked, _GRACE)):
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), seconds)
        if call.ended.is_set() and self._calls.get(ticket) is call:
            del self._calls[ticket]
        if call.ending and call.ending.final:
            self._tickets.collected(ticket)
        return call.ending.result if call.ending else call.so_far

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


def _passed_through(upstream: Upstream, offered: ServerCapabilities) -> dict[str, Any]:
    def relay(send: Callable[[Client, Any], Awaitable[Any]]) -> Callable[[object, Any], Awaitable[Any]]:
        return lambda context, params: upstream.read(lambda client: send(client, params))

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
    return handlers
