"""What waits for me, and deciding it."""

from nodgate_bot.console.approving import editing, pages
from nodgate_bot.console.routes import Page

__all__ = ["PAGES"]

PAGES = [
    Page("GET", "", "person", pages.inbox),
    Page("GET", "/requests/{id}", "person", pages.show),
    Page("POST", "/requests/{id}/decide", "person", pages.decide),
    Page("GET", "/requests/{id}/edit", "person", editing.show),
    Page("POST", "/requests/{id}/edit", "person", editing.save),
]
