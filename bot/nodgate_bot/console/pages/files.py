"""A request's files."""

from aiohttp import web

from nodgate_bot import downloads
from nodgate_bot.console.visit import Visit


async def download(visit: Visit) -> web.Response:
    file_id = visit.request.match_info["file_id"]
    return await downloads.response_for(await visit.engine.files.download(visit.principal, visit.id, file_id))
