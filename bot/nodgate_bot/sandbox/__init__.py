"""Strict Slack and WeCom simulators on loopback sockets.

They judge the gateway, so they share no code with it.
"""
