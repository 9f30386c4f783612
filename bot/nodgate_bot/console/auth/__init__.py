"""The ways to sign in to the console, and the sessions that they start."""
