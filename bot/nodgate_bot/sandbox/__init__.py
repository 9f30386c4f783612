"""Strict simulators of Slack, WeCom, Feishu and a shop on loopback sockets, and the demo that plays on them.

The simulators judge the gateway, so they share no code with it.
"""
