"""Runs of workflows.

A run is made in `start`, and stored by `records` with its `checkpoint`. Whatever it waits for, such as a vote in
`commands` or a reply in `operation_jobs`, ends by calling `advance`. That has the `runner` go through the steps as far
as they can go: the `interpreter` picks each step, `gates` asks people, and `planner` turns a call into an operation.
"""
