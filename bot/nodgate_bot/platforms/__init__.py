"""The chat platforms, one folder each, and what they share. `spec.py` says what a new one needs."""
