"""What waits for me, and deciding it."""

from nodgate_bot.chat.wording import Phrases
from nodgate_bot.console.routing import Page

PAGES: list[Page] = []
PHRASES: Phrases = {}
