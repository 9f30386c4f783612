"""`make fuzz` and `make limits`: bad and oversized input for a gateway on loopback. Not shipped."""
