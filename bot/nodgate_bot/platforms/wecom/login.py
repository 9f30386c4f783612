"""WeCom's own login: silent inside its app, and by a QR code elsewhere."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.console.auth.oauth_state import OAuthAttempt
from nodgate_bot.platforms.spec import LoginLink
from nodgate_bot.platforms.wecom.client import Refused
from nodgate_bot.platforms.wecom.platform import WeCom
from nodgate_bot.platforms.wecom.settings import WECOM_ID, WeComLoginSettings, WeComSettings
from nodgate_engine.messages import message
from nodgate_engine.people import Address

_BAD_CODE = 40029
_SCAN = LoginLink(message("Scan a code with WeCom"), {})
_INSIDE = LoginLink(message("Continue inside the WeCom app"), {"inside": "1"})


@dataclass(frozen=True)
class WeComLogin:
    company: WeComSettings
    urls: WeComLoginSettings

    @property
    def organisation(self) -> str:
        return self.company.corp_id

    def links(self, *, in_app: bool) -> list[LoginLink]:
        return [_INSIDE] if in_app else [_SCAN, _INSIDE]

    def destination(self, attempt: OAuthAttempt) -> str:
        app = {"appid": self.company.corp_id, "redirect_uri": attempt.redirect_uri}
        ours = {"state": attempt.state, "agentid": self.company.agent_id}
        if "inside" in attempt.visit.request.query:
            query = urlencode({**app, "response_type": "code", "scope": "snsapi_base", **ours})
            return f"{self.urls.in_app_url}?{query}#wechat_redirect"
        query = urlencode({"login_type": "CorpApp", **app, **ours})
        return f"{self.urls.qr_url}?{query}"

    async def account(self, attempt: OAuthAttempt, code: str) -> Address:
        wecom = attempt.visit.parts.platforms.get("wecom")
        if not isinstance(wecom, WeCom):
            raise SignInRefused("unreachable", "the gateway was started without a `wecom` section")
        try:
            member = await wecom.api.call("auth/getuserinfo", None, code=code)
        except Refused as refusal:
            raise SignInRefused("stale" if refusal.code == _BAD_CODE else "unreachable", str(refusal)) from None
        userid = member.get("userid")
        if not isinstance(userid, str) or not re.fullmatch(WECOM_ID, userid):
            raise SignInRefused("not-a-member", "WeCom named no member")
        return Address("wecom", "", userid)
