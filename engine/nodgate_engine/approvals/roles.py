"""The roles that carry powers of their own. Each tuple lists those of which any one is enough."""

ADMINS = ("admin",)
OPERATORS = ("admin", "operator")
AUDITORS = ("admin", "auditor")
STAFF = ("admin", "operator", "auditor")
