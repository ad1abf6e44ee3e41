"""Retries that report each attempt and the outcome."""

import asyncio
import inspect
import time
from collections.abc import Callable
from functools import wraps
from typing import cast

from ._backoff import waits
from ._decorate import Function
from ._failure import causes, sdk_retries
from ._held import Held
from ._messages import Json, read_duration, write_duration
from ._operation import Operation
from ._reporter import Reporter

WAIT_MAX = 30.0
# A server that asks for a longer wait gets no more attempts.
RETRY_AFTER_MAX = 60.0
# The 4xx statuses after which the same request may yet succeed.
PASSING_STATUSES = (408, 409, 425, 429)


class Retries(Operation):
    """One call of a function with retries."""

    def __init__(self, reporter: Reporter, scope: str, attempts: int, first_wait: float) -> None:
        super().__init__(reporter, "", scope)
        self._attempts_max = attempts
        self._waits = waits(first_wait, WAIT_MAX)
        self._next_wait: float | None = None

    def wait_after(self, error: Exception) -> float | None:
        """None if there is to be no other attempt, as when the call was held or an inner retry has given up."""
        self._report_if_news(error)
        wait = self._next_wait
        self._next_wait = None
        if wait is None or isinstance(error, Held):
            return None
        # The next attempt may raise the very same exception, which is then news again.
        self._began = time.monotonic()
        return wait

    def _amend(self, error: BaseException | str, failure: Json) -> None:
        if isinstance(error, str):
            return
        # An SDK's own retries are attempts too, and it would make as many again.
        own_retries = sdk_retries(error)
        self._attempts += own_retries
        has_attempts_left = self._attempts + own_retries < self._attempts_max

        retry = failure["retry"]
        retry["attempt"] = self._attempts
        asked = read_duration(retry.get("after", "0s"))
        if has_attempts_left and asked <= RETRY_AFTER_MAX and _may_pass(error, failure):
            self._next_wait = max(next(self._waits), asked)
            retry["max_attempts"] = self._attempts_max
            retry["after"] = write_duration(self._next_wait)
        else:
            # The failure of the last attempt is itself the give-up.
            self._next_wait = None
            retry["max_attempts"] = self._attempts
            self._unfinished = False


def _may_pass(error: BaseException, failure: Json) -> bool:
    status = failure.get("http_status", 0)
    if 400 <= status < 500 and status not in PASSING_STATUSES:
        return False
    # This is how tenacity and requests say that their own retries have run out.
    return not any(type(cause).__name__ == "RetryError" for cause in causes(error))


def with_retries(function: Function, new_retries: Callable[[], Retries]) -> Function:
    def call(*args: object, **kwargs: object) -> object:
        retries = new_retries()
        with retries:
            while True:
                try:
                    return function(*args, **kwargs)
                except Exception as error:
                    wait = retries.wait_after(error)
                    if wait is None:
                        raise
                time.sleep(wait)

    async def call_async(*args: object, **kwargs: object) -> object:
        retries = new_retries()
        with retries:
            while True:
                try:
                    return await function(*args, **kwargs)
                except Exception as error:
                    wait = retries.wait_after(error)
                    if wait is None:
                        raise
                await asyncio.sleep(wait)

    wrapper: Callable[..., object] = call_async if inspect.iscoroutinefunction(function) else call
    return cast(Function, wraps(function)(wrapper))
