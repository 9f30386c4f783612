"""Metrics, log lines and traces: what the gateway tells those who run it."""
