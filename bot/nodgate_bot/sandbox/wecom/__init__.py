"""A WeCom company with one self-built app, a smart robot and its group webhooks."""

from ..wire import Reply
from .crypto import Envelope
from .model import GroupMessage, Message, Tag, User
from .simulator import WeComSimulator

__all__ = ["Envelope", "GroupMessage", "Message", "Reply", "Tag", "User", "WeComSimulator"]
