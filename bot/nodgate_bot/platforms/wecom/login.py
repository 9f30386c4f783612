"""WeCom's own login: silent inside its app, and by a QR code elsewhere."""

import re
from urllib.parse import urlencode

from aiohttp import web

from nodgate_bot.console.auth import oauth_state
from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.console.auth.oauth_state import OAuthAttempt
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.wecom import client
from nodgate_bot.setting_types import WECOM_ID

_BAD_CODE = 40029


async def start(visit: Visit) -> web.Response:
    company, login = visit.config.wecom, visit.config.console.wecom_login
    if not company or not login.enabled:
        return visit.problem(404)

    async def destination(trip: OAuthAttempt) -> str:
        app = {"appid": company.corp_id, "redirect_uri": trip.redirect_uri}
        ours = {"state": trip.state, "agentid": company.agent_id}
        if "inside" in visit.request.query:
            query = urlencode({**app, "response_type": "code", "scope": "snsapi_base", **ours})
            return f"{login.in_app_url}?{query}#wechat_redirect"
        return f"{login.qr_url}?{urlencode({'login_type': 'CorpApp', **app, **ours})}"

    return await oauth_state.redirect_to_provider(visit, "wecom", destination)


async def finish(visit: Visit) -> web.Response:
    wecom = visit.parts.wecom
    if not wecom or not visit.config.console.wecom_login.enabled:
        return visit.problem(404)

    async def identify(trip: OAuthAttempt, code: str) -> tuple[str, None]:
        try:
            userid = (await wecom.api.call("auth/getuserinfo", None, code=code)).get("userid")
        except client.Refused as refusal:
            raise SignInRefused("stale" if refusal.code == _BAD_CODE else "unreachable", str(refusal)) from None
        if not isinstance(userid, str) or not re.fullmatch(WECOM_ID, userid):
            raise SignInRefused("not-a-member", "WeCom named no member")
        # A code does not say whether it came from a scan or from the silent login, so it proves nothing recent.
        return f"wecom:{userid}", None

    return await oauth_state.handle_callback(visit, "wecom", identify)
