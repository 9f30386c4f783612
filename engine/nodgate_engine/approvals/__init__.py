"""Requests for approval: policy, tokens, deciding, cards and timers."""
