"""Every command and query of the engine, one file for each subject. `Engine` holds one of each service.

A method takes the `Principal` who is asking, calls `authorize` first, and then runs its own transaction.
"""
