"""Puts a Temporal activity behind a person's approval.

The wait is Temporal's own retry timer: while nobody has decided, each attempt ends at once and names the time of the
next. So it holds no worker, survives restarts and adds nothing to the workflow's history.
"""

import functools
import inspect
import json
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Any, TypeVar, Unpack, cast

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory, CancelledError

import nodgate
from nodgate._approval import decorator
from nodgate._protocol import Options, Seconds, seconds

__all__ = ["gated"]

Function = TypeVar("Function", bound=Callable[..., Any])


def gated(
    *,
    name: str | None = None,
    omit: Collection[str] = (),
    poll: Seconds = 30,
    client: nodgate.Client | None = None,
    **options: Unpack[Options],
) -> Callable[[Function], Function]:
    """Goes under `@activity.defn`. `poll` is the time between attempts; the rest is as for `nodgate.gated`.

    A refusal fails the activity for good, with an ApplicationError whose `type` is the name of the client's error.
    """
    delay = timedelta(seconds=seconds(poll))
    if delay <= timedelta():
        raise ValueError("`poll` must be more than 0")
    gate: Callable[[Function], Function] = decorator(
        name, omit, _idempotency_key, 0, client or nodgate.Client(patience=5), options, key_fixes_input=True
    )

    def decorate(function: Function) -> Function:
        once = gate(function)

        def plain(*args: Any, **kwargs: Any) -> Any:
            try:
                return once(*args, **kwargs)
            except Exception as error:  # noqa: BLE001
                return _stored_result_or_raise(error, delay)

        async def asynchronous(*args: Any, **kwargs: Any) -> Any:
            try:
                return await once(*args, **kwargs)
            except Exception as error:  # noqa: BLE001
                return _stored_result_or_raise(error, delay)

        wrapper = asynchronous if inspect.iscoroutinefunction(function) else plain
        return cast(Function, functools.wraps(function)(wrapper))

    return decorate


def _idempotency_key(*args: Any, **kwargs: Any) -> str:
    """The same for every attempt at one activity."""
    info = activity.info()
    return json.dumps(["temporal", info.workflow_id, info.workflow_run_id, info.activity_id])


def _stored_result_or_raise(error: Exception, delay: timedelta) -> Any:
    kind = type(error).__name__
    if isinstance(error, nodgate.AlreadyClaimed) and error.outcome == "succeeded":
        return error.result
    if isinstance(error, CancelledError):
        raise error
    if _is_worth_retrying(error):
        quiet = ApplicationErrorCategory.BENIGN if kind == "StillPending" else ApplicationErrorCategory.UNSPECIFIED
        raise ApplicationError(str(error), type=kind, next_retry_delay=delay, category=quiet) from None
    if isinstance(error, nodgate.NodgateError):
        raise ApplicationError(str(error), vars(error), type=kind, non_retryable=True) from None
    # The approval is used up, so another attempt could only hide this error behind AlreadyClaimed.
    if isinstance(error, ApplicationError):
        raise ApplicationError(error.message, *error.details, type=error.type, non_retryable=True) from error
    raise ApplicationError(str(error), type=kind, non_retryable=True) from error


def _is_worth_retrying(error: Exception) -> bool:
    return (
        isinstance(error, nodgate.StillPending | nodgate.Unreachable)
        or (isinstance(error, nodgate.Refused) and error.status == 429)
        or (isinstance(error, nodgate.AlreadyClaimed) and error.outcome is None)  # an earlier attempt may yet report
    )
