"""An MCP server in front of another, which holds each tool call to the rules."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import structlog
from mcp import Client, MCPError
from mcp.server import Server
from mcp.shared.dispatcher import ProgressFnT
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
from pydantic import ValidationError

import nodgate
from nodgate import _protocol
from nodgate._protocol import Claim, Options, Question, State
from nodgate_bot import verbatim
from nodgate_bot.background import Background
from nodgate_bot.mcp.clients import (
    ANYONE,
    STDIO,
    Callers,
    Context,
    Request,
    Roots,
    as_repeat,
    client_of,
    on_cancellation,
    request_of,
    roots_of,
    status_answer,
    text_of,
    with_note,
)
from nodgate_bot.mcp.rules import Rule, Rules
from nodgate_bot.mcp.tickets import Tickets
from nodgate_bot.mcp.upstream import MOST_OVER_HTTP, Connections, Outcome, Upstream
from nodgate_engine.errors import Unavailable
from nodgate_engine.values import check_json

_log = structlog.get_logger()

_GRACE = 1.0
"""Seconds to wait for a withdrawal, or for the gateway's first answer."""
_REPORT_PATIENCE = 1.5
"""Seconds for which a report to the gateway may hold up an answer, or the proxy's exit."""
_INSTRUCTIONS = (
    "Some tools wait for a person's approval. After an answer that starts with PENDING or PAUSED, "
    "call the tool again later with exactly the same arguments to get its result."
)

_STATUS_OF_REFUSAL = {nodgate.Rejected: "rejected", nodgate.Expired: "expired", nodgate.Cancelled: "cancelled"}


@asynccontextmanager
async def open_proxy(
    gateway: nodgate.Client, tickets: Tickets, wait: float, upstream: Upstream, rules: Rules
) -> AsyncIterator[Server[Any]]:
    """Connect to the server behind, check the rules against its tools, and give the server that stands before it."""
    proxy = _Proxy(gateway, tickets, wait, upstream, rules)
    try:
        client = await upstream.refresh()
        for warning in rules.check_against({name: tool.input_schema for name, tool in upstream.tools.items()}):
            _log.warning(str(warning))
        server: Server[Any] = Server(
            rules.name,
            instructions="\n\n".join(filter(None, [client.instructions, _INSTRUCTIONS])),
            on_list_tools=proxy.list_tools,
            on_call_tool=proxy.call_tool,
            **_pass_through_handlers(proxy, client.server_capabilities),
        )
        on_cancellation(server, proxy.cancelled)
        server.add_notification_handler("notifications/roots/list_changed", NotificationParams, proxy.roots_changed)
        yield server
    finally:
        await proxy.stop()


class _Proxy:
    """The handlers. Identical calls that need approval share a ticket, and so one `GatedCall`."""

    def __init__(
        self, gateway: nodgate.Client, tickets: Tickets, wait: float, upstream: Upstream, rules: Rules
    ) -> None:
        self._gateway = gateway
        self._tickets = tickets
        self._wait = wait
        self._connections = Connections(upstream)
        self._rules = rules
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
        """Pass on a request that changes nothing, over the connection that has this client's roots."""
        try:
            roots = await self._roots(context, params)
            if isinstance(roots, InputRequiredResult):
                return roots
            async with self._connections.using(roots) as upstream:
                return await ask(upstream)
        except Unavailable as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None

    async def call_tool(self, context: Context, params: CallToolRequestParams) -> CallToolResult | InputRequiredResult:
        """Refuse the call, pass it on, or ask for approval, as the rules say."""
        tool = params.name
        arguments = params.arguments or {}
        try:
            check_json(arguments)
        except ValueError as error:
            return status_answer("refused", f"the arguments are not plain JSON: {error}")
        try:
            roots = await self._roots(context, params)
            if isinstance(roots, InputRequiredResult):
                return roots
            async with self._connections.using(roots) as upstream:
                if tool not in upstream.tools:
                    return status_answer("refused", "there is no such tool; list the tools again")
                rule = self._rules.choose(tool, upstream.with_defaults(tool, arguments))
                if rule.then == "deny":
                    return status_answer("denied", f" ({rule.reason})" if rule.reason else "")
                if rule.then == "allow":
                    client = await upstream.client()
                    progress = context.session.report_progress
                    _, result = await upstream.call(client, tool, arguments, self._rules.call_timeout, progress)
                    return result
        except Unavailable as error:
            return status_answer("refused", str(error))
        return await self._call_with_approval(context, tool, arguments, rule, roots)

    def cancelled(self, request: Request, timed_out: bool) -> None:
        """Withdraw a call's request once its last caller cancels. A caller that only timed out may come back."""
        for ticket, call in self._calls.items():
            if call.callers.leave(request) and not timed_out and ticket not in self._withdrawals:
                self._withdrawals[ticket] = self._background.run(self._withdraw(ticket, call))

    async def roots_changed(self, context: Context, params: object) -> None:
        for call in self._calls.values():
            call.callers.drop(client_of(context))

    async def stop(self) -> None:
        if self._withdrawals:  # a client often cancels on its way out
            await asyncio.wait(self._withdrawals.values(), timeout=_GRACE)
        await self._background.stop()
        await self._connections.close()

    async def _roots(self, context: Context, params: object) -> Roots | InputRequiredResult | None:
        """This client's roots, or the question to put to it first. It leaves any call made under other roots."""
        client = client_of(context)
        roots = await roots_of(context, params)
        self._connections.most = 1 if client == STDIO else MOST_OVER_HTTP
        if isinstance(roots, InputRequiredResult):
            if isinstance(params, InputResponseRequestParams):
                return roots
            # A listing cannot be answered with a question, so it makes do with the roots last heard of.
            return self._stdio_roots if client == STDIO else None
        self._stdio_roots = roots if client == STDIO else None
        for call in self._calls.values():
            if client != ANYONE and call.roots != roots:
                call.callers.drop(client)
        return roots

    async def _withdraw(self, ticket: str, call: "GatedCall") -> None:
        try:
            if await call.withdraw():
                self._tickets.forget(ticket)
                self._calls.pop(ticket, None)
        finally:
            del self._withdrawals[ticket]

    async def _call_with_approval(
        self, context: Context, tool: str, arguments: dict[str, Any], rule: Rule, roots: Roots | None
    ) -> CallToolResult:
        """Start the call, or join an identical one, and wait a while for its end."""
        name = f"{self._rules.name}.{tool}"
        options = self._options(tool, arguments, rule)
        if roots:  # they decide what a path means, so the approver sees them, and they tell calls apart
            options["message"] = f"{rule.reason}\nRoots: {verbatim.inline(str(roots))}".strip()
        take_ticket = partial(self._tickets.take, self._connections.first.identity, name, arguments, options)
        withdrawal = self._withdrawals.get(take_ticket())
        if withdrawal:  # if it succeeds, this call gets a new ticket
            await asyncio.wait([withdrawal], timeout=_GRACE)
        ticket = take_ticket()
        request = request_of(context)
        call = self._calls.get(ticket)
        # An earlier ending that was not final, such as an outage, is out of date: ask the gateway again.
        if call is None or (call.ending and not call.ending.final):
            question = Question(name, arguments, options, ticket)
            call = GatedCall(self._gateway, self._connections, roots, self._rules, tool, question)
            self._calls[ticket] = call
            self._background.run(call.carry_out())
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


def _pass_through_handlers(proxy: _Proxy, offered: ServerCapabilities) -> dict[str, Any]:
    """Handlers for the resources, prompts and completions that the server offers. No rule applies to these."""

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


# One call that needs approval


class _Ending(NamedTuple):
    result: CallToolResult
    final: bool
    """If not, an identical call comes back to the same request however late it is."""


class _Unwanted(Exception):
    """Every caller has gone, so the approval must not be claimed."""


class GatedCall:
    """One call, from asking for approval to reporting its outcome. It outlives the handlers that wait for it."""

    def __init__(
        self,
        gateway: nodgate.Client,
        connections: Connections,
        roots: Roots | None,
        rules: Rules,
        tool: str,
        question: Question,
    ) -> None:
        self._gateway = gateway
        self._connections = connections
        self._rules = rules
        self._tool = tool
        self._question = question
        self.roots = roots
        self._state: State | None = None
        self.so_far = status_answer("unavailable", "the approval gateway has not answered")
        self.ending: _Ending | None = None
        self.asked = asyncio.Event()
        self.ended = asyncio.Event()
        self.callers = Callers()
        self.listeners: list[ProgressFnT] = []
        self._has_run = False
        self._is_collected = False

    def collect(self) -> CallToolResult:
        """The answer so far. Of identical calls that share one run, all but the first are told it is a repeat."""
        if self.ending is None:
            return self.so_far
        is_repeat = self._has_run and self._is_collected
        self._is_collected = True
        return as_repeat(self.ending.result) if is_repeat else self.ending.result

    async def withdraw(self) -> bool:
        """Cancel the request. False if it is too late, or the gateway does not answer.

        Either way, the tool is not run while no caller wants it.
        """
        await self.asked.wait()
        if self._state is None:
            return False
        exchange = _protocol.call(self._gateway, "POST", f"/api/approvals/{self._state['id']}/cancel", {})
        with suppress(nodgate.NodgateError):
            return (await self._gateway._run_async(exchange)).status == 200
        return False

    async def carry_out(self) -> None:
        """Ask, wait, claim, run the tool and report. However it goes, `ended` is set afterwards."""
        try:
            await self._ask_and_run()
        except _Unwanted:  # the approval stays unclaimed, for an identical call to take up
            self._end(status_answer("running"), final=False)
        except nodgate.AlreadyClaimed:  # another proxy won the claim a moment ago
            self._end(status_answer("running"), final=False)
        except (nodgate.Rejected, nodgate.Expired, nodgate.Cancelled) as refusal:
            self._end(status_answer(_STATUS_OF_REFUSAL[type(refusal)], str(refusal)), final=True)
        except nodgate.Refused as refusal:
            self._end(status_answer("refused", str(refusal)), final=refusal.status == 409)
        except (nodgate.NodgateError, Unavailable) as error:
            self._end(status_answer("unavailable", str(error)), final=False)
        finally:
            self.asked.set()
            self.ended.set()

    async def _ask_and_run(self) -> None:
        gateway = self._gateway
        question = self._question
        state = await gateway._run_async(_protocol.ask(gateway, question))
        self._state = state
        state = await gateway._run_async(_protocol.wait(gateway, state, deadline=0))
        if state["status"] == "pending":
            self.so_far = status_answer("pending", state["url"])
            self.asked.set()
            state = await gateway._run_async(_protocol.wait(gateway, state, None))
        if state["claimed"]:
            self._end(*_stored_ending(state))
            return
        if refusal := _protocol.why_unclaimable(state):
            raise refusal
        self._require_wanted(state)
        async with self._connections.using(self.roots) as upstream:
            await upstream.refresh()  # an approval is not spent on a server that is down
            claim = await gateway._run_async(
                _protocol.wait_and_claim(gateway, question, state, None, self._require_wanted)
            )
            self.so_far = status_answer("running")
            await self._run_and_report(upstream, claim)

    def _require_wanted(self, approved: State) -> None:
        """Runs before each try to claim, and so all through a pause."""
        self.so_far = status_answer("paused" if approved["paused"] else "running")
        if self.callers.are_gone:
            raise _Unwanted

    async def _run_and_report(self, upstream: Upstream, claim: Claim) -> None:
        try:
            outcome, result = await self._run(upstream, claim.edits)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REPORT_PATIENCE):
                    await self._report(claim.state, "unknown", "the proxy stopped during the call")
            raise
        if claim.edits:
            edits = json.dumps(claim.edits, ensure_ascii=False)
            result = with_note(result, f"An approver edited the call. These arguments replaced yours: {edits}")
        await self._report_and_end(claim.state, outcome, result)

    async def _report_and_end(self, state: State, outcome: Outcome, result: CallToolResult) -> None:
        """Report the outcome, then answer the callers. If the gateway is slow, they are answered first."""
        stored = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        reason = "" if outcome == "succeeded" else text_of(result)
        report = asyncio.create_task(self._report(state, outcome, reason, stored))
        try:
            await asyncio.wait([report], timeout=_REPORT_PATIENCE)
            self._end(result, final=outcome != "unknown")
            await asyncio.shield(report)
        finally:  # the proxy may be stopping
            with suppress(TimeoutError):
                await asyncio.wait_for(report, _REPORT_PATIENCE)

    async def _run(self, upstream: Upstream, edits: dict[str, Any]) -> tuple[Outcome, CallToolResult]:
        """Run the tool. An approver's edits are held to the rules again."""
        arguments = {**self._question.arguments, **edits}
        rule = self._rules.choose(self._tool, upstream.with_defaults(self._tool, arguments))
        if edits and rule.then == "deny":
            return "failed", status_answer("denied", " as it was edited")
        if edits and rule.policy not in (None, self._question.options.get("policy")):
            return "failed", status_answer("refused", f"as edited, it needs the approval of the policy `{rule.policy}`")
        try:
            client = await upstream.client()
        except Unavailable as error:
            return "failed", status_answer("refused", str(error))
        self._has_run = True
        return await upstream.call(client, self._tool, arguments, self._rules.call_timeout, self._relay_progress)

    async def _relay_progress(self, progress: float, total: float | None, message: str | None) -> None:
        for listener in [*self.listeners]:
            await listener(progress, total, message)

    async def _report(self, state: State, outcome: Outcome, reason: str, result: Any = None) -> None:
        exchange = _protocol.report(self._gateway, self._question, state, outcome, reason, result)
        await self._gateway._run_async(exchange)

    def _end(self, result: CallToolResult, final: bool) -> None:
        self.ending = _Ending(result, final)
        self.asked.set()
        self.ended.set()


def _stored_ending(state: State) -> _Ending:
    """The answer for an approval that was claimed earlier, from what the gateway has stored."""
    if state["outcome"] is None:
        return _Ending(status_answer("running"), final=False)
    if state["outcome"] == "unknown":
        return _Ending(status_answer("unknown", "its outcome was lost, and an operator has the case"), final=False)
    if state["outcome"] == "failed":  # of a failure, the gateway keeps only the words
        return _Ending(as_repeat(status_answer("failed", state["problem"] or "")), final=True)
    try:
        result = CallToolResult.model_validate(state["result"])
    except ValidationError:  # too large to keep, or an operator settled the case
        result = status_answer("done")
    return _Ending(as_repeat(result), final=True)
