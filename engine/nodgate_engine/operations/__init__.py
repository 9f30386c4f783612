"""Requests to other systems. Each is recorded before it is sent, and what is not known is called unknown."""
