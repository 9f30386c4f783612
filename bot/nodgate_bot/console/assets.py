"""The style sheet, the script and the icon."""

from aiohttp import web

from nodgate_bot.console.html import bundle
from nodgate_bot.console.routes import Page
from nodgate_bot.console.visit import Visit


def _asset(suffix: str, content_type: str) -> Page:
    async def serve(visit: Visit) -> web.Response:
        forever = {"Cache-Control": "max-age=31536000, immutable"}  # pages name it with its digest
        return web.Response(body=bundle(suffix), content_type=content_type, charset="utf-8", headers=forever)

    return Page("GET", f"/static/console.{suffix}", "anyone", serve)


PAGES = [_asset("css", "text/css"), _asset("js", "text/javascript"), _asset("svg", "image/svg+xml")]
