"""The audit log, the figures and the switches."""

from nodgate_bot.console.admin import audit, deliveries, figures, lending, switches

PAGES = [*figures.PAGES, *switches.PAGES, *audit.PAGES, *lending.PAGES, *deliveries.PAGES]
