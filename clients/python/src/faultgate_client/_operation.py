"""One piece of work, whose failures and outcome share a correlation id."""

import sys
import uuid
from contextvars import ContextVar
from time import monotonic
from types import TracebackType

from ._decorate import Function, decorate
from ._failure import is_news
from ._messages import Json
from ._names import shared_scope
from ._reporter import Reporter, failure_of

# The operation whose `with` block is running. Guards give their failures to it.
current_operation: "ContextVar[Operation | None]" = ContextVar("faultgate_operation", default=None)


class Operation:
    """What `Client.operation` returns. Its outcome names it, and so ends nothing else.

    As a `with` or `async with` block, or as a decorator, it takes the failures of the guards inside for its attempts,
    and reports its own outcome. Work that never failed reports nothing.
    """

    def __init__(self, reporter: Reporter, correlation_id: str, scope: str) -> None:
        self.id = correlation_id or uuid.uuid4().hex
        self._reporter = reporter
        self._scope = scope
        # It covers the scopes of all the failures.
        self._outcome_scope = scope
        self._attempts = 0
        # It has failed, and its outcome is yet to be reported.
        self._unfinished = False
        # The dependencies whose latest guarded call failed.
        self._failing: set[str] = set()
        self._outer: Operation | None = None
        self._in_block = False
        self._began = 0.0
        self._unrelated: BaseException | None = None

    def report(self, error: BaseException | str, **fields: object) -> None:
        """Reports a failed attempt. `fields` are those of `Client.report`."""
        self._report(error, {**failure_of(error), **fields, "scope": self._scope})

    def recovered(self) -> None:
        """It works again. Raises the recovery rate."""
        self._end("RECOVERED")

    def fell_back(self) -> None:
        """The primary failed, and a fallback did the work. Raises the recovery rate."""
        self._end("FELL_BACK")

    def gave_up(self) -> None:
        """There will be no more attempts. Lowers the recovery rate."""
        self._end("GAVE_UP")

    def interrupted(self) -> None:
        """Someone cancelled it. Leaves the recovery rate alone."""
        self._end("INTERRUPTED")

    def __enter__(self) -> "Operation":
        self._began = monotonic()
        self._unrelated = sys.exc_info()[1]
        self._outer = current_operation.get()
        self._in_block = True
        current_operation.set(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        current_operation.set(self._outer)
        self._in_block = False
        if error is not None:
            self._report_if_news(error)
        if not self._unfinished:
            return
        if isinstance(error, Exception):
            self.gave_up()
        elif error is not None:
            self.interrupted()
        elif self._failing:
            # To say `recovered` would end a block on a dependency that never worked.
            self.fell_back()
        else:
            self.recovered()

    async def __aenter__(self) -> "Operation":
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        """Each call of the function is an operation with an id of its own."""
        return decorate(function, lambda: Operation(self._reporter, "", self._scope))

    def _call_worked(self, dependency: str) -> None:
        self._failing.discard(dependency)

    def _call_failed(self, error: BaseException, failure: Json) -> None:
        self._failing.add(failure["dependency"])
        self._report(error, failure)

    def _report_if_news(self, error: BaseException) -> None:
        if is_news(error, since=self._began):
            self._report(error, {**failure_of(error, self._unrelated), "scope": self._scope})

    def _report(self, error: BaseException | str, failure: Json) -> None:
        earlier_scope = self._outcome_scope if self._attempts else failure["scope"]
        self._outcome_scope = shared_scope(earlier_scope, failure["scope"])
        self._attempts += 1
        self._unfinished = True
        given = failure.get("retry")
        failure["retry"] = {"attempt": self._attempts, **(given if isinstance(given, dict) else {})}
        self._amend(error, failure)
        self._reporter.failure({**failure, "correlation_id": self.id})

    def _amend(self, error: BaseException | str, failure: Json) -> None:
        """Lets retries and fallbacks say in a failure what they will do next."""

    def _end(self, kind: str) -> None:
        self._unfinished = False
        self._reporter.outcome(kind, {"scope": self._outcome_scope, "correlation_ids": [self.id]})


def running_operation() -> Operation | None:
    """A task that was started inside an operation inherits it, but is no part of it once it has ended."""
    operation = current_operation.get()
    return operation if operation is not None and operation._in_block else None
