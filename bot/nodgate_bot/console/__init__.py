"""The web console: pages drawn on the server, for approvers, operators, auditors and admins."""
