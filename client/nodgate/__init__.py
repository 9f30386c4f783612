"""Put a call behind a person's approval.

Whatever goes wrong before the claim, the call does not run and a NodgateError is raised.
"""

from nodgate._client import Client
from nodgate._decorator import gated
from nodgate._errors import (
    AlreadyClaimed,
    Cancelled,
    Expired,
    NodgateError,
    Refused,
    Rejected,
    StillPending,
    Unreachable,
)
from nodgate._grant import Grant, approval, current_grant

__all__ = [
    "AlreadyClaimed",
    "Cancelled",
    "Client",
    "Expired",
    "Grant",
    "NodgateError",
    "Refused",
    "Rejected",
    "StillPending",
    "Unreachable",
    "approval",
    "current_grant",
    "gated",
]
