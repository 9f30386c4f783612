"""Slack: cards in channels and direct messages, and taps by callback or Socket Mode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nodgate_bot.platforms.slack.settings import SLACK_ID, SlackId, SlackSettings
from nodgate_bot.platforms.spec import AddressForm, Platform, PlatformSpec
from nodgate_engine.messages import message

if TYPE_CHECKING:
    from collections.abc import Mapping

    import aiohttp

    from nodgate_bot.connectors.formats import Format
    from nodgate_bot.doctor.platforms import PlatformDoctor
    from nodgate_bot.platforms.reports import Recipient
    from nodgate_bot.platforms.roster import Retrier, Roster
    from nodgate_bot.starter.questions import PlatformStarter
    from nodgate_bot.words import Words
    from nodgate_engine.engine import Engine
    from nodgate_engine.people import Address


class SlackSpec(PlatformSpec[SlackSettings]):
    name = "slack"
    label = message("Slack")
    settings = SlackSettings
    account_id = SlackId
    approvers = (AddressForm("slack:ID", SLACK_ID), AddressForm("slack-group:ID", SLACK_ID))
    places = (AddressForm("slack:CHANNEL_ID", SLACK_ID), AddressForm("slack:approvers", "approvers"))
    destinations = (AddressForm("slack:CHANNEL_OR_MEMBER_ID", r"[CGDUW][A-Z0-9]{1,39}"),)
    webhook_type = "slack-webhook"
    oidc_hosts = ("slack.com", "slack-gov.com")
    oidc_takes_pkce_with_secret = False  # `openid.connect.token` answers the two together with `internal_error`
    packages = ("slack-bolt", "slack-sdk")
    token_pattern = r"\bx(?:ox[a-z]|app)-[\w-]+"  # noqa: S105

    def connect(
        self, settings: SlackSettings, engine: Engine, session: aiohttp.ClientSession, words: Words
    ) -> Platform:
        from nodgate_bot.platforms.slack.platform import Slack

        return Slack(settings, engine, session, words)

    def formats(self) -> tuple[Format, ...]:
        from nodgate_bot.platforms.slack.webhook import SlackApi, SlackApp, SlackWebhook

        return SlackWebhook(), SlackApi(), SlackApp()

    def app_connector(self, settings: SlackSettings) -> Mapping[str, Any]:
        return {
            "url": settings.api_url,
            "headers": {"Authorization": f"Bearer {settings.bot_token.get_secret_value()}"},
            "unapproved_writes": settings.unapproved_writes,
        }

    def recipient(self, settings: SlackSettings, place: Address) -> Recipient:
        from nodgate_bot.platforms.slack.reports import Conversation

        return Conversation(place.id)

    def webhook_recipient(self) -> Recipient:
        from nodgate_bot.platforms.slack.reports import IncomingWebhook

        return IncomingWebhook()

    async def oidc_account(self, platform: Platform | None, claims: Mapping[str, Any]) -> Address:
        from nodgate_bot.platforms.slack.platform import account_in_id_token

        return await account_in_id_token(claims, platform)

    def doctor(self, settings: SlackSettings) -> PlatformDoctor:
        from nodgate_bot.platforms.slack.doctor import SlackDoctor

        return SlackDoctor(settings)

    def starter(self) -> PlatformStarter:
        from nodgate_bot.platforms.slack.init import SlackStarter

        return SlackStarter()

    def roster(self, settings: SlackSettings, session: aiohttp.ClientSession, retrier: Retrier) -> Roster:
        from nodgate_bot.platforms.slack.roster import SlackRoster

        return SlackRoster(settings, session, retrier)


SPEC = SlackSpec()
