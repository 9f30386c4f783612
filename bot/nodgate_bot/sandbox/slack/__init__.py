"""A Slack workspace with one installed app."""

from nodgate_bot.sandbox.slack.simulator import Connection, SlackSimulator, wrap
from nodgate_bot.sandbox.slack.workspace import Channel, File, Message, User, View

__all__ = ["Channel", "Connection", "File", "Message", "SlackSimulator", "User", "View", "wrap"]
