"""Reports log records as failures."""

import logging
import math

from ._failure import is_news
from ._gateway import log
from ._names import tidy_scope
from ._reporter import Reporter, failure_of

# The fields of a failure that a log call can give in `extra`, besides `scope`.
EXTRA_FIELDS = ("code", "dependency", "correlation_id", "category", "severity", "retryable", "http_status")


class LogHandler(logging.Handler):
    def __init__(self, reporter: Reporter, level: int) -> None:
        super().__init__(level)
        self._reporter = reporter

    def emit(self, record: logging.LogRecord) -> None:
        # The client's complaints about the gateway must not become more for it to send.
        if record.name == log.name:
            return
        try:
            self._report(record)
        except Exception:
            self.handleError(record)

    def _report(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if error is None:
            failure = {"message": record.getMessage()}
        elif is_news(error, since=-math.inf):
            failure = failure_of(error)
            failure["message"] = f"{record.getMessage()}: {failure['message']}"
        else:
            return
        extra = vars(record)
        self._reporter.failure(
            {
                **failure,
                **{name: extra[name] for name in EXTRA_FIELDS if name in extra},
                "scope": tidy_scope(extra.get("scope")),
                "warning": record.levelno < logging.ERROR,
                "attributes": {"logger": record.name},
            }
        )
