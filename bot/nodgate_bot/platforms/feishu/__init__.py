"""Feishu (飞书) and Lark: cards from a self-built app, and taps by long connection or callback."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from nodgate_bot.platforms.feishu.settings import CHAT_ID, OPEN_ID, FeishuSettings, OpenId
from nodgate_bot.platforms.spec import AddressForm, Login, LoginSettings, Platform, PlatformSpec
from nodgate_bot.setting_types import Secret
from nodgate_engine.messages import message

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    import aiohttp

    from nodgate_bot.connectors.formats import Format
    from nodgate_bot.doctor.platforms import PlatformDoctor
    from nodgate_bot.platforms.reports import Recipient
    from nodgate_bot.platforms.roster import Retrier, Roster
    from nodgate_bot.starter.questions import PlatformStarter
    from nodgate_bot.words import Words
    from nodgate_engine.engine import Engine
    from nodgate_engine.people import Address

_PERSON = AddressForm("feishu:OPEN_ID", OPEN_ID)
_CHAT = AddressForm("feishu:CHAT_ID", CHAT_ID)
_GROUP_ID = r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}"


class FeishuSpec(PlatformSpec[FeishuSettings]):
    name = "feishu"
    label = message("Feishu")
    settings = FeishuSettings
    account_id = OpenId
    approvers = (_PERSON, AddressForm("feishu-group:ID", _GROUP_ID), AddressForm("feishu-department:ID", _GROUP_ID))
    places = (AddressForm("feishu:approvers", "approvers"), _PERSON, _CHAT)
    destinations = (_PERSON, _CHAT)
    webhook_type = "feishu-webhook"
    webhook_fields = (("secret", Secret),)
    login_settings = LoginSettings
    browser_mark = "lark"
    other_names = ("飞书", "Lark")

    def connect(
        self, settings: FeishuSettings, engine: Engine, session: aiohttp.ClientSession, words: Words
    ) -> Platform:
        from nodgate_bot.platforms.feishu.platform import Feishu

        return Feishu(settings, engine, session, words)

    def formats(self) -> tuple[Format, ...]:
        from nodgate_bot.platforms.feishu.webhook import FeishuApp, FeishuWebhook, FeishuWebhookByAddress

        return FeishuWebhook(), FeishuWebhookByAddress(), FeishuApp()

    def app_connector(self, settings: FeishuSettings) -> Mapping[str, Any]:
        # A fragment is never sent. It makes another app, in which every open_id differs, another target.
        sender = urlencode({"app": settings.app_id})
        return {"url": f"{settings.api_url}#{sender}", "unapproved_writes": settings.unapproved_writes}

    def recipient(self, settings: FeishuSettings, place: Address) -> Recipient:
        from nodgate_bot.platforms.feishu.reports import Conversation

        return Conversation(place.id)

    def webhook_recipient(self) -> Recipient:
        from nodgate_bot.platforms.feishu.reports import CustomBot

        return CustomBot()

    def login(self, settings: FeishuSettings, login_settings: LoginSettings) -> Login:
        from nodgate_bot.platforms.feishu.login import FeishuLogin

        return FeishuLogin(settings)

    def doctor(self, settings: FeishuSettings) -> PlatformDoctor:
        from nodgate_bot.platforms.feishu.doctor import FeishuDoctor

        return FeishuDoctor(settings)

    def starter(self) -> PlatformStarter:
        from nodgate_bot.platforms.feishu.init import FeishuStarter

        return FeishuStarter()

    def roster(self, settings: FeishuSettings, session: aiohttp.ClientSession, retrier: Retrier) -> Roster:
        from nodgate_bot.platforms.feishu.client import FeishuClient
        from nodgate_bot.platforms.feishu.roster import FeishuRoster

        return FeishuRoster(FeishuClient(settings, session, retrier.clock), retrier)

    def bridge_command(self) -> Callable[..., None]:
        from nodgate_bot.platforms.feishu.bridge.command import run_command

        return run_command


SPEC = FeishuSpec()
