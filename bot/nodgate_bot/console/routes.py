"""One table describes each page. Who may open it, and every protection, comes from that table."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import structlog
from aiohttp import web

from nodgate_bot.api.routing import status_of
from nodgate_bot.assembly import Assembly
from nodgate_bot.console import banners, protection
from nodgate_bot.console.visit import Visit, Visitor
from nodgate_engine.access import Action
from nodgate_engine.errors import Behind, Forbidden, NodgateError

_log = structlog.get_logger()

_NOT_TEXT = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")

Access = Literal["anyone", "person"] | Action
"""Signed out too; anyone signed in; or those who may do this."""

FindVisitor = Callable[[Assembly, str], Awaitable[Visitor | None]]
Fence = Callable[[Assembly, web.Request], Awaitable[None]]


@dataclass(frozen=True)
class Page:
    method: Literal["GET", "POST"]
    path: str
    """Below `/console`."""
    access: Access
    handler: Callable[[Visit], Awaitable[web.Response]]
    is_a_brake: bool = False
    """Open to a chat sign-in that no longer counts. The handler must refuse it all but tightening."""

    @property
    def action(self) -> Action | None:
        return None if self.access == "anyone" or self.access == "person" else self.access


def bind(page: Page, parts: Assembly, find_visitor: FindVisitor, fence: Fence) -> list[web.RouteDef]:
    async def handle(request: web.Request) -> web.Response:
        visit = Visit(parts, request)
        try:
            if not page.path.startswith("/static/"):
                await fence(parts, request)
                visit.visitor = await find_visitor(parts, visit.cookie) if visit.has_cookie else None
            if visit.may("gateway.manage"):
                visit.banners = await banners.about_the_files(parts, visit.say)
            response = await _refusal(page, visit) or await page.handler(visit)
        except Behind:
            response = visit.problem(503, visit.say("problem.behind"))
        except NodgateError as refusal:
            response = visit.problem(status_of(refusal), visit.say.translate(refusal))
        except web.HTTPRequestEntityTooLarge:
            response = visit.problem(413)
        except Exception:  # noqa: BLE001 - logged, and kept from the visitor
            _log.exception("console.failed", path=request.path)
            response = visit.problem(500)
        visit.set_cookies(response)
        protection.harden(response, https=visit.https)
        return response

    paths = ("/console", "/console/") if page.path == "" else (f"/console{page.path}",)
    return [web.route(page.method, path, handle) for path in paths]


async def _refusal(page: Page, visit: Visit) -> web.Response | None:
    request = visit.request
    if page.access != "anyone" and visit.visitor is None:
        return visit.to_sign_in()
    if page.action and not visit.may(page.action):
        return visit.problem(403)
    if any(_NOT_TEXT.search(part) for part in (*request.match_info.values(), *request.query.values())):
        return visit.problem(404)
    if page.method == "POST":
        visit.form = await protection.read_form(request)
        if not protection.is_our_own_form(request, visit.form.get("csrf", ""), visit.csrf):
            return visit.problem(403, visit.say("problem.forged"))
        if page.action and not page.is_a_brake:
            await refuse_a_chat_sign_in(visit)
    return None


async def refuse_a_chat_sign_in(visit: Visit) -> None:
    """With external resume off, whoever holds someone's chat account must not hold their role's powers."""
    if await visit.engine.sign_in.is_distrusted(visit.principal):
        raise Forbidden(visit.say("problem.chat-sign-in"))
