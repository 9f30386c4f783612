"""A Feishu tenant with one self-built app, its group webhooks and one approval definition."""

from nodgate_bot.sandbox.feishu.simulator import FeishuSimulator
from nodgate_bot.sandbox.feishu.taps import TapResult
from nodgate_bot.sandbox.feishu.tenant import Chat, Department, Message, Upload, User, UserGroup

__all__ = ["Chat", "Department", "FeishuSimulator", "Message", "TapResult", "Upload", "User", "UserGroup"]
