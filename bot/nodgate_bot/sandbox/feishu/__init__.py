"""A simulator of Feishu's approvals: one app, one approval definition, and its events."""

from .simulator import FeishuSimulator

__all__ = ["FeishuSimulator"]
