"""A Slack workspace with one installed app."""

from ..wire import Reply
from .model import Channel, File, Message, User, View
from .simulator import SlackSimulator

__all__ = ["Channel", "File", "Message", "Reply", "SlackSimulator", "User", "View"]
