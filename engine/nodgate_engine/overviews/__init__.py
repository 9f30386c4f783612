"""A run as an operator reads it. Nothing here changes anything."""
