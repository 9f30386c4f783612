"""Runs and cases."""

from nodgate_bot.console.operating import cases, runs
from nodgate_bot.console.operating.phrases import PHRASES
from nodgate_bot.console.routing import Page
from nodgate_engine.approvals.roles import OPERATORS, STAFF

__all__ = ["PAGES", "PHRASES"]

PAGES = [
    Page("GET", "/runs", STAFF, runs.search),
    Page("GET", "/runs/{id}", STAFF, runs.show),
    Page("POST", "/runs/{id}/cancel", OPERATORS, runs.cancel),
    Page("GET", "/cases", OPERATORS, cases.queue),
    Page("GET", "/cases/{id}", OPERATORS, cases.show),
    Page("POST", "/cases/{id}/command", OPERATORS, cases.command),
]
