"""Calls to other systems. Credentials live here and in the configuration, and reach nothing that is stored."""

from nodgate_bot.connectors.registry import ConnectorRegistry

__all__ = ["ConnectorRegistry"]
