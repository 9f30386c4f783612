"""The crash campaign. docs/measurements.md has its method and results.

It needs Linux and PostgreSQL's `initdb`. The product has no fault hooks: `child.py` wraps the stores and the HTTP
client from outside. The seed fixes the load and the order of the faults, but not the scheduling of processes. An
approver taps until the gateway acknowledges it and never again, so a decision that is lost stays lost. A full disk is
imitated with RLIMIT_FSIZE, so writes fail with EFBIG rather than ENOSPC. Commits made only at start-up, or by features
outside the load, are not aimed at. Cases are left open, and what a card shows is not checked. No share of a budget
leaves its period. A payment that is folded into a flood is answered through the API.
"""
