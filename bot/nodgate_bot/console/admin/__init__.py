"""The audit log, the figures and the switches."""

from nodgate_bot.chat.wording import Phrases
from nodgate_bot.console.admin import audit, deliveries, figures, kinds, lending, phrases, switches

PAGES = [*figures.PAGES, *switches.PAGES, *audit.PAGES, *lending.PAGES, *deliveries.PAGES]
PHRASES: Phrases = {**phrases.PHRASES, **kinds.PHRASES}
