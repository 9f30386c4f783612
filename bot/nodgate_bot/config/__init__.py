"""The configuration file: its shape, its checks, and the secrets in it."""

from nodgate_bot.config.loading import load_config
from nodgate_bot.config.settings import Config

__all__ = ["Config", "load_config"]
