"""Who is at the browser."""

from nodgate_bot.console.routing import Page
from nodgate_bot.console.signin import account, choices, local, oidc, wecom
from nodgate_bot.console.signin.phrases import PHRASES
from nodgate_bot.console.signin.sessions import visitor_of

__all__ = ["PAGES", "PHRASES", "visitor_of"]

PAGES = [
    Page("GET", "/sign-in", "anyone", choices.show),
    Page("POST", "/sign-in", "anyone", local.sign_in),
    Page("GET", "/sign-in/oidc/{id}", "anyone", oidc.start),
    Page("GET", "/sign-in/oidc/{id}/back", "anyone", oidc.finish),
    Page("GET", "/sign-in/wecom", "anyone", wecom.start),
    Page("GET", "/sign-in/wecom/back", "anyone", wecom.finish),
    Page("GET", "/account", "person", account.show),
    Page("POST", "/account/sign-out", "person", account.sign_out),
    Page("POST", "/account/sign-out-everywhere", "person", account.sign_out_everywhere),
    Page("GET", "/admin/sessions", "gateway.manage", account.show_everyone),
    Page("POST", "/admin/sessions/end", "gateway.manage", account.end_someones),
]
