"""One approval cycle, timed on nodgate and on what a team would otherwise assemble: `python -m benchmarks`."""
