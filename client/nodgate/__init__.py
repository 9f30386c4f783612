"""Put a call behind a person's approval.

Whatever goes wrong before the claim, the call does not run and a NodgateError is raised.
"""

from nodgate._approval import Grant, approval, current_grant, gated
from nodgate._client import Client
from nodgate._errors import (
    AlreadyClaimed,
    Cancelled,
    ChangesRequested,
    Expired,
    NodgateError,
    Refused,
    Rejected,
    StillPending,
    Unreachable,
)

__all__ = [
    "AlreadyClaimed",
    "Cancelled",
    "ChangesRequested",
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
