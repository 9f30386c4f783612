"""Background work: the durable queue, the worker that runs it, and what replicas share while they do."""
