"""Workflow definitions: reading them with line numbers, and checking them."""
