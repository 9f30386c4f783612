"""The interpreter and its checkpoints."""
