"""Who is at the browser."""

from nodgate_bot.console.auth import account, choices, oidc, password
from nodgate_bot.console.auth.login import find_visitor
from nodgate_bot.console.routes import Page
from nodgate_bot.platforms.wecom import login as wecom_login

__all__ = ["PAGES", "find_visitor"]

PAGES = [
    Page("GET", "/sign-in", "anyone", choices.show),
    Page("POST", "/sign-in", "anyone", password.sign_in),
    Page("GET", "/sign-in/oidc/{id}", "anyone", oidc.start),
    Page("GET", "/sign-in/oidc/{id}/back", "anyone", oidc.finish),
    Page("GET", "/sign-in/wecom", "anyone", wecom_login.start),
    Page("GET", "/sign-in/wecom/back", "anyone", wecom_login.finish),
    Page("GET", "/account", "person", account.show),
    Page("POST", "/account/sign-out", "person", account.sign_out),
    Page("POST", "/account/sign-out-everywhere", "person", account.sign_out_everywhere),
    Page("GET", "/admin/sessions", "gateway.manage", account.show_everyone),
    Page("POST", "/admin/sessions/end", "gateway.manage", account.end_someones),
]
