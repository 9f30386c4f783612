"""Log lines for people at a terminal, JSON lines elsewhere, and no secret in either."""

import logging
import sys
from collections import deque
from collections.abc import Callable

import structlog

# Newest first. A secret that was just retired may still be in use by a call under way.
_later_redactors: deque[Callable[[str], str]] = deque(maxlen=32)


def also_redact(redact: Callable[[str], str]) -> None:
    """For the secrets that a reload brings."""
    _later_redactors.appendleft(redact)


def configure(redact: Callable[[str], str], level: int = logging.INFO) -> None:
    def masked(line: str) -> str:
        for each in (*_later_redactors, redact):
            line = each(line)
        return line

    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer(ensure_ascii=False)
    )
    last: list[structlog.typing.Processor] = [renderer, lambda logger, method, line: masked(str(line))]
    structlog.configure(
        processors=[*shared, *last],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # Libraries are heard only when something is wrong: at lower levels they log whole requests.
    handler = logging.StreamHandler()
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, *last]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
