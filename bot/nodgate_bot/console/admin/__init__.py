"""The audit log, the figures and the switches."""

from nodgate_bot.chat.wording import Phrases
from nodgate_bot.console.routing import Page

PAGES: list[Page] = []
PHRASES: Phrases = {}
