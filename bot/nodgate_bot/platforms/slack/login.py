"""Sign in with Slack. It is OpenID Connect, so all that is Slack's own is how an ID token names the account."""

import re
from collections.abc import Mapping
from typing import Any

from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.platforms.slack.platform import Slack
from nodgate_bot.platforms.slack.settings import SLACK_ID
from nodgate_bot.platforms.spec import Platform
from nodgate_engine.people import Address


async def account_in(claims: Mapping[str, Any], slack: Platform | None) -> Address:
    user = claims.get("https://slack.com/user_id")
    team = claims.get("https://slack.com/team_id")
    if not isinstance(user, str) or not re.fullmatch(SLACK_ID, user) or not isinstance(slack, Slack):
        raise SignInRefused("unverified", "the ID token names no Slack account")
    account = Address("slack", "", user)
    home = await slack.api.installation()
    # An Enterprise Grid has many workspaces; the directory then says who is a colleague.
    if team != home.team_id and not home.enterprise_id:
        raise SignInRefused("not-a-member", f"{account} signed in to the workspace {team!r:.50}")
    return account
