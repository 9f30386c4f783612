"""Feishu (飞书) and Lark: cards from a self-built app, and taps by long connection or callback."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nodgate_bot.platforms.feishu.settings import CHAT_ID, OPEN_ID, FeishuSettings, OpenId
from nodgate_bot.platforms.spec import AddressForm, Platform, PlatformSpec
from nodgate_engine.messages import message

if TYPE_CHECKING:
    from collections.abc import Callable

    import aiohttp

    from nodgate_bot.words import Words
    from nodgate_engine.engine import Engine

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
    other_names = ("飞书", "Lark")

    def connect(
        self, settings: FeishuSettings, engine: Engine, session: aiohttp.ClientSession, words: Words
    ) -> Platform:
        from nodgate_bot.platforms.feishu.platform import Feishu

        return Feishu(settings, engine, session, words)

    def bridge_command(self) -> Callable[..., None]:
        from nodgate_bot.platforms.feishu.bridge.command import run_command

        return run_command


SPEC = FeishuSpec()
