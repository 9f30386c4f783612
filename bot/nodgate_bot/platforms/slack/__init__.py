"""Slack: Block Kit cards out, verified taps and forms in."""
