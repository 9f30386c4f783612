"""A Slack workspace with one installed app."""

from ..wire import Reply
from .model import Channel, File, Message, User, View
from .simulator import SlackSimulator
from .sockets import Connection, wrap

__all__ = ["Channel", "Connection", "File", "Message", "Reply", "SlackSimulator", "User", "View", "wrap"]
