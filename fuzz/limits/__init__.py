"""What refusals cost, and how cost grows with input. Linux only."""
