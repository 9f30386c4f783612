"""Reading and proving what happened. Entries are written by `Tx.audit`, with the change that they record."""
