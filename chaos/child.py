"""What runs in a forked process: the real `nodgate` command, with short timers and the tripwire around it."""

import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from chaos.boundaries import Aim, Tripwire
from chaos.guards import GUARDS, replace
from nodgate_bot import cli
from nodgate_bot.cli import serve as cli_serve
from nodgate_bot.platforms.slack import directory as slack_directory
from nodgate_engine.floods import records as floods
from nodgate_engine.jobs import chat_calls, queue, rate_limits, shares, worker
from nodgate_engine.operations import outcomes, parts
from nodgate_engine.operations.plan import Backoff
from nodgate_engine.store import Tx, postgres

LEASE = 2.0
_BRIEF_WINDOW = [(7, 0.25 - rate_limits._MARGIN)]
"""In place of each of WeCom's: a burst still has to wait in line, but only for a quarter of a second."""


def serve(config: Path, log: Path, campaign: Connection, skew: float, without: str | None) -> None:
    tripwire, true_time = Tripwire(campaign), time.time

    def obey() -> None:
        nonlocal skew
        with suppress(EOFError, OSError):
            while True:
                order = campaign.recv()
                if isinstance(order, Aim):
                    tripwire.aim = order
                else:
                    skew = order
        os._exit(1)  # the campaign has gone

    replace(time, "time", lambda: true_time() + skew)
    _shorten_waits()
    _fold_payments_early()
    # Slack gets a 200 even when the directory was too slow, and the "tap again" that follows may die in a crash.
    replace(slack_directory, "_PATIENCE", 60.0)
    if without:
        GUARDS[without].remove()
    tripwire.install()
    threading.Thread(target=obey, daemon=True).start()
    _write_to(log)
    cli_serve.serve(config)


def command(log: Path, *arguments: str) -> None:
    _write_to(log)
    sys.argv = ["nodgate", *arguments]
    cli.main()


def _write_to(log: Path) -> None:
    with log.open("ab") as out:
        os.dup2(out.fileno(), 1)
        os.dup2(out.fileno(), 2)


def _shorten_waits() -> None:
    reserve = rate_limits.reserve_for
    replace(queue, "LEASE", LEASE)
    replace(outcomes, "SLOWEST_WRITE", LEASE / 4)
    # The search for a report's lost part otherwise takes 31 s, which is longer than a plan's patience.
    replace(parts, "Backoff", partial(Backoff, longest=1.0))
    replace(worker, "_UPKEEP_EVERY", LEASE / 4)
    replace(postgres, "_TIME_TO_REJOIN", LEASE)
    replace(postgres, "_WRITER_SETTINGS", postgres._WRITER_SETTINGS | {"idle_in_transaction_session_timeout": "5s"})
    worker.backoff.__defaults__ = (1.0,)  # the longest wait; other modules have imported the function by name
    replace(chat_calls, "_LONGEST_GAP", 0.01)
    replace(shares, "_WINDOW", 0.25)
    replace(
        rate_limits, "reserve_for", lambda tx, name, limits, caller: reserve(tx, name, limits and _BRIEF_WINDOW, caller)
    )


def _fold_payments_early() -> None:
    """The limit in the configuration is for every team, and the others' cards are there to be tapped."""
    fold = floods.fold

    def sooner(tx: Tx, source: floods.Source, item: str, most_a_minute: int) -> str | None:
        return fold(tx, source, item, 1 if source.team == "finance" else most_a_minute)

    replace(floods, "fold", sooner)
