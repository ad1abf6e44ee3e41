"""The block around a call to a dependency."""

import asyncio
import concurrent.futures
import sys
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from time import monotonic
from types import TracebackType

from ._call_result import CallResult, result_of
from ._counter import Call
from ._decorate import Function, decorate
from ._failure import is_news
from ._fleet import PROBE_TIMEOUT, Fleet
from ._held import Held
from ._messages import Json
from ._operation import running_operation
from ._reporter import failure_of
from ._rules import Stop

# The longest wait that `Held.until` tells of, since a datetime cannot be arbitrarily late.
UNTIL_MAX = 366 * 24 * 3600.0


class Guard:
    """What `Client.guard` returns. Use it in one `with` or `async with` at a time, or as a decorator."""

    __slots__ = ("_calls", "_dependency", "_fleet", "_scope")

    def __init__(self, fleet: Fleet, dependency: str, scope: str) -> None:
        self._fleet = fleet
        self._dependency = dependency
        self._scope = scope
        # The calls under way, each with the exception that was being handled when it began.
        self._calls: list[tuple[Call, BaseException | None]] = []

    def __enter__(self) -> None:
        call = Call(self._dependency, self._scope, monotonic())
        stop = self._fleet.check(call)
        if stop is not None:
            answer: Json = {}
            if stop.hold and stop.ask_for_probe:
                with suppress(concurrent.futures.TimeoutError):
                    answer = self._fleet.ask_for_probe(stop.hold).result(PROBE_TIMEOUT)
            self._raise_unless_granted(call, stop, answer)
        self._calls.append((call, sys.exc_info()[1]))

    async def __aenter__(self) -> None:
        call = Call(self._dependency, self._scope, monotonic())
        stop = self._fleet.check(call)
        if stop is not None:
            answer: Json = {}
            if stop.hold and stop.ask_for_probe:
                with suppress(asyncio.TimeoutError):
                    asked = asyncio.wrap_future(self._fleet.ask_for_probe(stop.hold))
                    answer = await asyncio.wait_for(asked, PROBE_TIMEOUT)
            self._raise_unless_granted(call, stop, answer)
        self._calls.append((call, sys.exc_info()[1]))

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        call, unrelated = self._calls.pop()
        operation = running_operation()
        if error is None:
            self._fleet.finish(call, CallResult.WORKED)
            if operation is not None:
                operation._call_worked(call.dependency)
        elif is_news(error, since=call.began):
            failure = {**failure_of(error, unrelated), "dependency": call.dependency, "scope": call.scope}
            if operation is None:
                self._fleet.reporter.failure(failure)
            else:
                operation._call_failed(error, failure)
            self._fleet.finish(call, result_of(failure))

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        return decorate(function, lambda: Guard(self._fleet, self._dependency, self._scope))

    def _raise_unless_granted(self, call: Call, stop: Stop, answer: Json) -> None:
        if stop.hold and answer and self._fleet.probe_answered(call, stop.hold, answer):
            return
        until = None
        if stop.until is not None:
            until = datetime.now(timezone.utc) + timedelta(seconds=min(stop.until - monotonic(), UNTIL_MAX))
        if stop.hold is None:
            raise Held(stop.code, call.dependency, until)
        condition = stop.hold.condition
        raise Held(stop.code, call.dependency, until, condition.actions, condition.user_message, condition.id)
