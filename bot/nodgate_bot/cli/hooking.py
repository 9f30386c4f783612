"""`nodgate hook`: a coding agent's tool hooks. The agent runs the tool unless told not to, so every fault denies."""

import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Annotated

import typer

import nodgate
from nodgate._question import Options
from nodgate_bot.cli.asking import Gateway, Outputs, Patience, Policy, ReportWithin
from nodgate_bot.cli.hook_events import BLOCK, Hook, Reply
from nodgate_bot.cli.options import OnBehalfOf, OptionalKey

_TIME_TO_WITHDRAW = 3.0


def hook(
    wait: Annotated[int, typer.Option(min=1, max=86400, help="Seconds to wait for a decision before denying.")] = 50,
    editable: Annotated[list[str] | None, typer.Option(help="An input that approvers may edit. Repeatable.")] = None,
    secret: Annotated[list[str] | None, typer.Option(help="An input to mask. Repeatable.")] = None,
    output: Outputs = None,
    policy: Policy = None,
    on_behalf_of: OnBehalfOf = None,
    report_within: ReportWithin = 3600,
    state: Annotated[
        Path, typer.Option(envvar="NODGATE_HOOK_STATE", help="Where a claim is noted until its outcome is reported.")
    ] = Path("~/.local/state/nodgate/hook"),
    patience: Patience = 30,
    url: Gateway = None,
    key: OptionalKey = None,
) -> None:
    """Answer a coding agent's PreToolUse hook, and report the outcome from its post-tool hooks. Any fault denies."""
    code = BLOCK
    try:
        options = Options(
            editable=editable or [],
            secret=secret or [],
            on_behalf_of=on_behalf_of or [],
            timeout=wait + 60,  # in case the request cannot be withdrawn
            report_within=report_within,
        )
        if policy:
            options["policy"] = policy
        stop_waiting = time.monotonic() + wait - min(_TIME_TO_WITHDRAW, wait / 2)
        reply = _within(
            wait, Hook(nodgate.Client(url, key, patience=patience), options, state, stop_waiting, output or [])
        )
        print(reply.out, end="", flush=True)
        print(reply.err, end="", file=sys.stderr, flush=True)
        code = reply.code
    finally:
        # An orderly exit would wait for, or trip over, a thread that is still reading.
        os._exit(code)


def _within(seconds: float, work: Hook) -> Reply:
    """The first reply wins: the work's, a signal's or the clock's. No read or name look-up can hold this thread."""
    replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: replies.put(work.failure("the hook was interrupted")))
    threading.Thread(target=lambda: replies.put(work.answer()), daemon=True).start()
    try:
        return replies.get(timeout=seconds)
    except queue.Empty:
        return work.failure(f"there was no answer within the hook's deadline of {seconds} s")
