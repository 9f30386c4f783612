"""The errors that the client raises. Each means that the action did not run in this call."""

from typing import Any


class NodgateError(Exception):
    """The action did not run here."""

    approval_id: str | None = None


class Rejected(NodgateError):
    """A person said no."""

    by: str = ""
    reason: str = ""


class ChangesRequested(NodgateError):
    """A person sent a `revisable` request back. It stays open: ask again with `revises=error.approval_id`."""

    by: str = ""
    note: str = ""


class Expired(NodgateError):
    """Nobody decided in time, or the approval was not claimed in time."""


class Cancelled(NodgateError):
    """The request was withdrawn, or its policy cannot be met."""


class StillPending(NodgateError):
    """`wait` ran out. With an idempotency key the request stays open, and the same call finds it again."""

    url: str = ""


class AlreadyClaimed(NodgateError):
    """An earlier call with this idempotency key took the approval."""

    outcome: str | None = None
    """`succeeded`, `failed` or `unknown`; None until it is reported."""
    result: Any = None


class Unreachable(NodgateError):
    """The gateway gave no usable answer."""


class Refused(NodgateError):
    """The gateway would not take the call: a bad key, a policy that the key may not name, a changed argument."""

    status: int | None = None
