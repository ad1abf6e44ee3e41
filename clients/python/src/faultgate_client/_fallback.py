"""A value that is live if it can be, else cached, else a default."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any, Generic, Literal, TypeVar, overload

from ._backoff import waits
from ._messages import Json
from ._operation import Operation
from ._reporter import Reporter

FIRST_WAIT = 1.0
WAIT_MAX = 30.0
# For one try of an async primary. Nothing can interrupt one that is not async.
TIMEOUT = 10.0

T = TypeVar("T")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Served(Generic[T]):
    """The best value there is, and where it came from."""

    value: T
    source: Literal["live", "cached", "default"]


class Try(Operation):
    """One try of a primary."""

    def __init__(self, reporter: Reporter, scope: str, component: str, substitute: str) -> None:
        # The id is the same in every run, so that a restart can end what a crash left standing.
        super().__init__(reporter, f"fallback:{component}", scope)
        self._fallback = {"component": component, "name": substitute}

    def _amend(self, error: BaseException | str, failure: Json) -> None:
        # A last attempt that names a fallback has the outcome `fell_back`.
        failure["retry"].update(attempt=1, max_attempts=1)
        failure["fallback"] = self._fallback
        self._unfinished = False


class Chain:
    """While the primary fails, callers are answered at once and a healer keeps trying it."""

    def __init__(self, reporter: Reporter, scope: str, component: str, served: Served[Any]) -> None:
        self._reporter = reporter
        self._scope = scope
        self._component = component
        self._served = served
        self._thread: threading.Thread | None = None
        self._task: asyncio.Task[None] | None = None

    def get(self, primary: Callable[[], object]) -> Served[Any]:
        if not self._is_healing() and not self._try(primary) and not self._is_healing():
            self._thread = threading.Thread(target=self._heal, args=[primary], name="faultgate-fallback", daemon=True)
            with suppress(RuntimeError):
                self._thread.start()
        return self._served

    async def get_async(self, primary: Callable[[], Awaitable[object]]) -> Served[Any]:
        if not self._is_healing() and not await self._try_async(primary) and not self._is_healing():
            # In a context of its own, since it outlives the request that started it.
            self._task = contextvars.Context().run(asyncio.create_task, self._heal_async(primary))
        return self._served

    def _is_healing(self) -> bool:
        """A fork or the end of an event loop stops the healer. The next caller then tries the primary itself."""
        return bool(self._thread and self._thread.is_alive()) or bool(self._task and not self._task.done())

    def _heal(self, primary: Callable[[], object]) -> None:
        for wait in waits(FIRST_WAIT, WAIT_MAX):
            time.sleep(wait)
            if self._reporter.sender.is_closed or self._try(primary):
                return

    async def _heal_async(self, primary: Callable[[], Awaitable[object]]) -> None:
        for wait in waits(FIRST_WAIT, WAIT_MAX):
            await asyncio.sleep(wait)
            if self._reporter.sender.is_closed or await self._try_async(primary):
                return

    def _try(self, primary: Callable[[], object]) -> bool:
        try:
            with self._new_try() as attempt:
                self._serve_live(primary(), attempt)
        except Exception:
            self._fall_back()
            return False
        return True

    async def _try_async(self, primary: Callable[[], Awaitable[object]]) -> bool:
        try:
            with self._new_try() as attempt:
                self._serve_live(await asyncio.wait_for(primary(), TIMEOUT), attempt)
        except Exception:
            self._fall_back()
            return False
        return True

    def _new_try(self) -> Try:
        substitute = "default" if self._served.source == "default" else "cache"
        return Try(self._reporter, self._scope, self._component, substitute)

    def _serve_live(self, value: object, attempt: Operation) -> None:
        if self._served.source != "live":
            attempt.recovered()
        self._served = Served(value, "live")

    def _fall_back(self) -> None:
        if self._served.source == "live":
            self._served = Served(self._served.value, "cached")


class Fallback:
    """What `Client.fallback` returns: a decorator for one function without arguments."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, primary: Callable[[], Awaitable[Value]]
    ) -> Callable[[], Awaitable[Served[Value]]]: ...

    @overload
    def __call__(self, primary: Callable[[], Value]) -> Callable[[], Served[Value]]: ...

    def __call__(self, primary: Callable[[], Any]) -> Callable[[], Any]:
        def get() -> Served[Any]:
            return self._chain.get(primary)

        async def get_async() -> Served[Any]:
            return await self._chain.get_async(primary)

        wrapper: Callable[[], Any] = get_async if inspect.iscoroutinefunction(primary) else get
        return update_wrapper(wrapper, primary)
