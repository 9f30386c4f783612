"""Who is at the browser."""

from nodgate_bot.console.routing import Page
from nodgate_bot.console.signin import choices, local
from nodgate_bot.console.signin.phrases import PHRASES
from nodgate_bot.console.signin.sessions import visitor_of

__all__ = ["PAGES", "PHRASES", "visitor_of"]

PAGES = [
    Page("GET", "/sign-in", "anyone", choices.show),
    Page("POST", "/sign-in", "anyone", local.sign_in),
]
