"""Removes the payloads of old runs."""
