"""What refusals cost, and how cost grows with input. Linux only.

Each process runs with RLIMIT_DATA at 384 MiB. A figure is its CPU time from the call until it is idle again, and the
lesser of two rounds. With ten times the input, fixed costs pull the ratio under 10, and a square would give about 100.
"""
