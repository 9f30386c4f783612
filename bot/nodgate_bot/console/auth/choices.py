"""The page that offers the ways to sign in."""

from collections.abc import Mapping

from aiohttp import web

from nodgate_bot.config import Config
from nodgate_bot.console import protection
from nodgate_bot.console.visit import Visit


async def show(visit: Visit) -> web.Response:
    query = visit.request.query
    way_back = protection.safe_return_path(query.get("next", ""))
    # After a failure or a sign-out, going on unasked would loop.
    if not query.keys() & {"again", "failed", "done"}:
        if visit.visitor:
            return visit.redirect(way_back)
        if offers_wecom(visit.config) and _is_in_wecom(visit) and "lang" not in query:
            return visit.redirect("/sign-in/wecom", next=way_back, inside=1)
    return sign_in_page(visit, query, query.get("failed", ""))


def sign_in_page(visit: Visit, given: Mapping[str, str], failure: str, status: int = 200) -> web.Response:
    config, again = visit.config, bool(given.get("again"))
    carried = {"next": protection.safe_return_path(given.get("next", "")), "again": "1" if again else ""}
    # A chat platform cannot be made to ask again who someone is, so it is no way to sign in afresh.
    links = [
        (
            visit.say("sign-in.with", provider=label_of(config, name)),
            visit.url(f"/sign-in/oidc/{name}", **carried),
        )
        for name, provider in config.console.oidc.items()
        if not (again and provider.is_slack)
    ]
    if offers_wecom(config) and not again:
        inside = (visit.say("sign-in.wecom-inside"), visit.url("/sign-in/wecom", inside=1, **carried))
        scan = (visit.say("sign-in.wecom-scan"), visit.url("/sign-in/wecom", **carried))
        links += [inside] if _is_in_wecom(visit) else [scan, inside]
    return visit.page(
        "auth/sign_in.html",
        status=status,
        carried=carried,
        links=links,
        has_passwords=any(person.password_hash for person in config.people.values()),
        name=visit.form.get("name", visit.visitor.person.name if visit.visitor else "")[:100],
        failure=failure if f"sign-in.failed.{failure}" in visit.say else "",
    )


def offers_wecom(config: Config) -> bool:
    return config.wecom is not None and config.console.wecom_login.enabled


def label_of(config: Config, name: str) -> str:
    provider = config.console.oidc[name]
    return provider.label or ("Slack" if provider.is_slack else name)


def _is_in_wecom(visit: Visit) -> bool:
    return "wxwork" in visit.request.headers.get("User-Agent", "").lower()
