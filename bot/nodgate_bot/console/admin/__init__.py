"""The audit log, the figures and the switches."""

from nodgate_bot.console.admin import audit, deliveries, figures, kinds, lending, phrases, switches
from nodgate_bot.words import Phrases

PAGES = [*figures.PAGES, *switches.PAGES, *audit.PAGES, *lending.PAGES, *deliveries.PAGES]
PHRASES: Phrases = {**phrases.PHRASES, **kinds.PHRASES}
