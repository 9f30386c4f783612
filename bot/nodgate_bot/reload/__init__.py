"""Takes edits to the configuration and the workflows while the gateway runs."""
