"""Feishu's own login. It is OAuth but not OpenID Connect, and asks nothing inside Feishu's app."""

import re
from dataclasses import dataclass

from yarl import URL

from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.console.auth.oauth_state import OAuthAttempt
from nodgate_bot.platforms.feishu.client import FeishuClient, Json, Refused
from nodgate_bot.platforms.feishu.platform import Feishu
from nodgate_bot.platforms.feishu.settings import OPEN_ID, FeishuSettings
from nodgate_bot.platforms.spec import LoginLink
from nodgate_engine.messages import message
from nodgate_engine.people import Address

_LINK = LoginLink(message("Continue with Feishu"), {})
_REASONS = {
    **dict.fromkeys((20003, 20004, 20065, 20049), "stale"),  # the code is unknown, old, used, or another browser's
    **dict.fromkeys((20008, 20010, 20066), "not-a-member"),  # the person is gone, may not use the app, or is frozen
}


@dataclass(frozen=True)
class FeishuLogin:
    app: FeishuSettings

    @property
    def organisation(self) -> str:
        """A self-built app has one tenant, and another app gives everyone another open_id."""
        return self.app.app_id

    def links(self, *, in_app: bool) -> list[LoginLink]:
        return [_LINK]

    def destination(self, attempt: OAuthAttempt) -> str:
        url = URL(f"{self.app.api_url}authen/v1/authorize")
        if url.host and url.host.startswith("open."):
            url = url.with_host(f"accounts.{url.host.removeprefix('open.')}")
        query = {"client_id": self.app.app_id, "response_type": "code", "redirect_uri": attempt.redirect_uri}
        return str(url.with_query({**query, "state": attempt.state, **attempt.pkce_query}))

    async def account(self, attempt: OAuthAttempt, code: str) -> Address:
        """By open_id alone: Feishu does not verify the email that it gives."""
        feishu = attempt.visit.parts.platforms.get("feishu")
        if not isinstance(feishu, Feishu):
            raise SignInRefused("unreachable", "the gateway was started without a `feishu` section")
        try:
            person = await self._holder_of(code, attempt, feishu.api)
        except Refused as refusal:
            raise SignInRefused(_REASONS.get(refusal.code, "unreachable"), str(refusal)) from None
        if person.get("tenant_key") != await feishu.api.tenant():
            raise SignInRefused("not-a-member", "Feishu named someone in another organisation")
        open_id = person.get("open_id")
        if not isinstance(open_id, str) or not re.fullmatch(OPEN_ID, open_id):
            raise SignInRefused("unverified", "Feishu named no open_id")
        return Address("feishu", "", open_id)

    async def _holder_of(self, code: str, attempt: OAuthAttempt, api: FeishuClient) -> Json:
        grant = {
            "grant_type": "authorization_code",
            "client_id": self.app.app_id,
            "client_secret": self.app.app_secret.get_secret_value(),
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        token = (await api.request("POST", "authen/v2/oauth/token", grant)).get("access_token")
        if not isinstance(token, str) or not token or not token.isprintable():
            raise SignInRefused("unverified", "Feishu gave no access token")
        person = (await api.request("GET", "authen/v1/user_info", bearer=token)).get("data")
        if not isinstance(person, dict):
            raise SignInRefused("unverified", "Feishu named nobody")
        return person
