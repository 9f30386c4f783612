"""A WeCom company with one self-built app, a smart robot and its group webhooks."""

from nodgate_bot.sandbox.wecom.company import Department, GroupMessage, Media, Message, Tag, User
from nodgate_bot.sandbox.wecom.simulator import Envelope, WeComSimulator

__all__ = ["Department", "Envelope", "GroupMessage", "Media", "Message", "Tag", "User", "WeComSimulator"]
