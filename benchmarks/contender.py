"""What the driver needs to know of a server, and the terms that every server runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

API_KEY = "benchmark-api-key"
BOT_TOKEN = "xoxb-benchmark"
SIGNING_SECRET = "benchmark-signing-secret"
TEAM, CHANNEL, APPROVER = "T0BENCH", "C0BENCH", "U0ANN"

START_PATH = "/api/workflows/workflow/report/run"
RUN_PATH = "/api/workflows/executions/"
TAP_PATH = "/slack/events"


@dataclass(frozen=True)
class Site:
    """Where one server keeps its files, listens and sends."""

    folder: Path
    port: int
    slack_url: str
    receiver_url: str
    postgres_url: str | None
    """An empty database of its own, if it runs on PostgreSQL."""


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Site], list[str]]
    """Writes any files that the server needs, and returns the arguments to start it with Python."""
    outcome: str
    """Words that its card's `text` has only once the run is complete."""
    packages: tuple[str, ...]
    """Whose versions to report."""
    kind: Literal["nodgate", "peer", "ceiling"] = "peer"
    on_postgres: bool = False


class BenchmarkFailed(Exception):
    pass
