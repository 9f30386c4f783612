"""WeCom (企业微信): cards from a company's app or its smart robot, and taps by callback or long connection."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nodgate_bot.platforms.spec import AddressForm, Login, Platform, PlatformSpec
from nodgate_bot.platforms.wecom.settings import WECOM_ID, WeComId, WeComLoginSettings, WeComSettings
from nodgate_engine.messages import message

if TYPE_CHECKING:
    import aiohttp

    from nodgate_bot.connectors.formats import Format
    from nodgate_bot.doctor.findings import PlatformDoctor
    from nodgate_bot.starter.questions import PlatformStarter
    from nodgate_bot.words import Words
    from nodgate_engine.engine import Engine
    from nodgate_engine.people import Address


class WeComSpec(PlatformSpec[WeComSettings]):
    name = "wecom"
    label = message("WeCom")
    settings = WeComSettings
    account_id = WeComId
    approvers = (
        AddressForm("wecom:USERID", WECOM_ID),
        AddressForm("wecom-tag:ID", r"[0-9]{1,10}"),
        AddressForm("wecom-department:ID", r"[0-9]{1,10}"),
    )
    places = (
        AddressForm("wecom:approvers", "approvers"),
        AddressForm("wecom:USERID", WECOM_ID),
        AddressForm("wecom-chat:CHATID", r"(?!approvers$)[A-Za-z0-9_-]{1,128}"),
    )
    webhook_type = "wecom-webhook"
    login_settings = WeComLoginSettings
    browser_mark = "wxwork"

    def connect(
        self, settings: WeComSettings, engine: Engine, session: aiohttp.ClientSession, words: Words
    ) -> Platform:
        from nodgate_bot.platforms.wecom.platform import WeCom

        return WeCom(settings, engine, session, words)

    def place_problem(self, settings: WeComSettings | None, place: Address) -> str | None:
        if place.kind == "chat" and not (settings and settings.robot):
            return f"`{place}` needs `wecom.robot`, as only the robot can post in a group; add it, or remove this"
        return None

    def formats(self) -> tuple[Format, ...]:
        from nodgate_bot.platforms.wecom.webhook import WeComApp, WeComWebhook

        return WeComWebhook(), WeComApp()

    def login(self, settings: WeComSettings, login_settings: WeComLoginSettings) -> Login:
        from nodgate_bot.platforms.wecom.login import WeComLogin

        return WeComLogin(settings, login_settings)

    def doctor(self, settings: WeComSettings) -> PlatformDoctor:
        from nodgate_bot.platforms.wecom.doctor import WeComDoctor

        return WeComDoctor(settings)

    def starter(self) -> PlatformStarter:
        from nodgate_bot.platforms.wecom.init import WeComStarter

        return WeComStarter()


SPEC = WeComSpec()
