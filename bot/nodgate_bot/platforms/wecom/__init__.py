"""WeCom (企业微信): cards from a company's app or its smart robot, and taps by callback or long connection."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from nodgate_bot.platforms.spec import AddressForm, Login, Platform, PlatformSpec
from nodgate_bot.platforms.wecom.settings import WECOM_ID, WeComId, WeComLoginSettings, WeComSettings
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

_DEPARTMENT = AddressForm("wecom-department:ID", r"[0-9]{1,10}")
_CHAT = AddressForm("wecom-chat:CHATID", r"(?!approvers$)[A-Za-z0-9_-]{1,128}")


class WeComSpec(PlatformSpec[WeComSettings]):
    name = "wecom"
    label = message("WeCom")
    settings = WeComSettings
    account_id = WeComId
    approvers = (
        AddressForm("wecom:USERID", WECOM_ID),
        AddressForm("wecom-tag:ID", r"[0-9]{1,10}"),
        _DEPARTMENT,
    )
    places = (
        AddressForm("wecom:approvers", "approvers"),
        AddressForm("wecom:USERID", WECOM_ID),
        _CHAT,
    )
    destinations = (AddressForm("wecom:USERID", rf"(?!approvers$){WECOM_ID}"), _DEPARTMENT, _CHAT)
    webhook_type = "wecom-webhook"
    login_settings = WeComLoginSettings
    browser_mark = "wxwork"
    other_names = ("企业微信", "企微", "WeChat Work", "wxwork")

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

    def app_connector(self, settings: WeComSettings) -> Mapping[str, Any]:
        # A fragment is never sent. It makes another company, app or robot another target.
        robot = settings.robot.bot_id if settings.robot else ""
        sender = urlencode({"corp": settings.corp_id, "agent": settings.agent_id, "robot": robot})
        return {"url": f"{settings.api_url}#{sender}", "unapproved_writes": settings.unapproved_writes}

    def recipient(self, settings: WeComSettings, place: Address) -> Recipient:
        from nodgate_bot.platforms.wecom.reports import AppRecipient, RobotChat

        return RobotChat(place) if place.kind == "chat" else AppRecipient(place, settings.agent_id)

    def webhook_recipient(self) -> Recipient:
        from nodgate_bot.platforms.wecom.reports import GroupWebhook

        return GroupWebhook()

    def login(self, settings: WeComSettings, login_settings: WeComLoginSettings) -> Login:
        from nodgate_bot.platforms.wecom.login import WeComLogin

        return WeComLogin(settings, login_settings)

    def doctor(self, settings: WeComSettings) -> PlatformDoctor:
        from nodgate_bot.platforms.wecom.doctor import WeComDoctor

        return WeComDoctor(settings)

    def starter(self) -> PlatformStarter:
        from nodgate_bot.platforms.wecom.init import WeComStarter

        return WeComStarter()

    def roster(self, settings: WeComSettings, session: aiohttp.ClientSession, retrier: Retrier) -> Roster:
        from nodgate_bot.platforms.wecom.roster import WeComRoster

        return WeComRoster(settings, session, retrier)


SPEC = WeComSpec()
