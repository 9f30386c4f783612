"""Log lines for people at a terminal, JSON lines elsewhere, and no secret in either."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import structlog
from pydantic_core import to_json
from structlog.typing import EventDict

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

subject: ContextVar[Mapping[str, str]] = ContextVar("subject", default=MappingProxyType({}))
"""The ids of the run and request that this task is working on. Whatever it logs carries them."""

# Newest first. A secret that was just retired may still be in use by a call under way.
_later_redactors: deque[Callable[[str], str]] = deque(maxlen=32)


@dataclass(eq=False)
class _Output:
    """Standard error, as a file for structlog."""

    level: int = logging.CRITICAL
    redact: Callable[[str], str] = str
    render: Callable[[dict[str, Any]], str] = str

    def masked(self, text: str) -> str:
        for each in (*_later_redactors, self.redact):
            text = each(text)
        return text

    def write(self, text: str) -> None:
        with suppress(OSError):  # a full disk under the log must not stop the work that is being logged
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()


_output = _Output()


def also_redact(redact: Callable[[str], str]) -> None:
    """For the secrets that a reload brings."""
    _later_redactors.appendleft(redact)


def shows(level: str) -> bool:
    return LEVELS[level] >= _output.level


def write_all(lines: Iterable[dict[str, Any]]) -> None:
    """For the hot path: finished lines, with their `level` and `timestamp`, in one write."""
    _output.write(_output.masked("".join(f"{_output.render(line)}\n" for line in lines)))


def _is_not_bad_http(record: logging.LogRecord) -> bool:
    """Anyone can send it, and aiohttp would log each as an error, quoting a header that may hold a key."""
    return not (record.exc_info and type(record.exc_info[1]).__module__ == "aiohttp.http_exceptions")


def configure(redact: Callable[[str], str], level: int = logging.INFO) -> None:
    shared: list[structlog.typing.Processor] = [
        _with_subject,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer: structlog.typing.Processor
    if sys.stderr.isatty():
        renderer = console = structlog.dev.ConsoleRenderer()
        _output.render = lambda line: console(None, "", line)
    else:
        renderer = structlog.processors.JSONRenderer(ensure_ascii=False)
        _output.render = lambda line: to_json(line).decode()
    _output.level = level
    _output.redact = redact
    last: list[structlog.typing.Processor] = [renderer, lambda logger, method, line: _output.masked(str(line))]
    structlog.configure(
        processors=[*shared, *last],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(_output),  # type: ignore[arg-type]
    )
    # Libraries are heard only when something is wrong: at lower levels they log whole requests.
    handler = logging.StreamHandler()
    handler.addFilter(_is_not_bad_http)
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, *last]))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)


def _with_subject(logger: object, method: str, line: EventDict) -> EventDict:
    ids = subject.get()
    # A line about another run, such as a child, must not get this one's request.
    return {**ids, **line} if line.get("run", ids.get("run")) == ids.get("run", line.get("run")) else line
