"""Runs and cases."""

from nodgate_bot.console.operating import cases, runs
from nodgate_bot.console.routes import Page

__all__ = ["PAGES"]

PAGES = [
    Page("GET", "/runs", "run.read", runs.search),
    Page("GET", "/runs/{id}", "run.read", runs.show),
    Page("POST", "/runs/{id}/cancel", "run.cancel", runs.cancel),
    Page("GET", "/cases", "case.read", cases.queue),
    Page("GET", "/cases/{id}", "case.read", cases.show),
    Page("POST", "/cases/{id}/command", "case.command", cases.command),
]
