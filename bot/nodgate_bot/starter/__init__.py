"""What `nodgate init` asks, and the files that it writes."""
