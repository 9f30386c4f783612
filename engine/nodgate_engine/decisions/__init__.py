"""Closed requests as an auditor sees them: the list, and the evidence of each."""
