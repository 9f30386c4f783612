"""Refusals, named for the situation. Every message is safe to show: it holds no secret."""

from typing import Any, Literal

from nodgate_engine.messages import message


class NodgateError(Exception):
    """Root of every error that a user is meant to read."""


class Invalid(NodgateError):
    """The input is wrong; the message names the fix."""


class TooLarge(NodgateError):
    """What was sent is past a limit on size."""


class NotFound(NodgateError):
    """No such workflow, run or request."""


class Conflict(NodgateError):
    """The thing asked for does not fit the present state."""

    def __init__(self, text: str, reason: str | None = None) -> None:
        super().__init__(text)
        self.reason = reason
        """For programs to act on."""


class Forbidden(NodgateError):
    """The actor is known and may not do this."""


class OverLimit(NodgateError):
    """A quota is used up for now."""


class Unavailable(NodgateError):
    """The database or a directory cannot be reached. Nothing was changed."""


class Behind(Unavailable):
    """Another replica has newer rules than this one."""

    def __init__(self) -> None:
        super().__init__(message("this replica does not have the newest rules yet, so nothing was changed; try again"))


class StepError(NodgateError):
    """A step failed. Workflows see this as `steps.<name>.error`."""

    def __init__(self, kind: str, text: str, details: Any = None) -> None:
        super().__init__(text)
        self.error: dict[str, Any] = {"type": kind, "message": text}
        if details is not None:
            self.error["details"] = details

    @classmethod
    def of(cls, error: dict[str, Any]) -> "StepError":
        return cls(error["type"], error["message"], error.get("details"))


class TryLater(NodgateError):
    """A platform is busy or unreachable. `after` is how long it asked us to wait, if it did.

    `limit` says what must wait that long: all messages to the address, all edits on the platform, or only this call.
    """

    def __init__(
        self, reason: str, after: float | None = None, limit: Literal["address", "edits", "other"] = "address"
    ) -> None:
        super().__init__(reason)
        self.after = after
        self.limit = limit


class NotYet(Exception):
    """A channel chooses to redraw a card `after` so many seconds. Nothing is wrong."""

    def __init__(self, after: float) -> None:
        super().__init__(after)
        self.after = after


class Undeliverable(NodgateError):
    """A platform refused a message for good."""


class CardTooOld(Undeliverable):
    """A platform no longer lets a card be edited, so its news needs a fresh one."""


class ExpressionError(Exception):
    """A template or a condition cannot be evaluated. The message names the cause and the fix."""
