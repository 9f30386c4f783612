"""Decides and remembers. Knows no chat platform and serves no HTTP.

Private, except for `nodgate_engine.expressions.render` and `evaluate`.
"""
