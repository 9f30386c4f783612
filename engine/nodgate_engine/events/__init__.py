"""Tells outside receivers what has happened."""
