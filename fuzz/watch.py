"""What counts as a fault, besides a 500: anything that the gateway logs as an error."""

import logging

import structlog
from aiohttp.http import HttpProcessingError


class Watch(logging.Handler):
    """Takes over the process's logs while it is entered."""

    def __enter__(self):
        self._errors = []
        self.setLevel(logging.ERROR)
        logging.getLogger().addHandler(self)
        structlog.configure(processors=[self._sift])
        return self

    def __exit__(self, *_):
        logging.getLogger().removeHandler(self)
        structlog.reset_defaults()

    def emit(self, record):
        # aiohttp answers what is not HTTP with a 400, and logs that as an error.
        if not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)):
            self._errors.append(self.format(record))

    def _sift(self, logger, level, event):
        if level in ("error", "exception", "critical"):
            event = structlog.processors.format_exc_info(logger, level, event)
            self._errors.append("\n".join(map(str, event.values())))
        raise structlog.DropEvent

    def check(self):
        errors, self._errors = self._errors, []
        assert not errors, "\n".join(dict.fromkeys(errors))
