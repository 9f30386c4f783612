"""Who is at the browser."""

from nodgate_bot.chat.wording import Phrases
from nodgate_bot.console.routing import Page

PAGES: list[Page] = []
PHRASES: Phrases = {}


async def visitor_of(parts, cookie):
    return None
