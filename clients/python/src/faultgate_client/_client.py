"""The one object that a service makes."""

import logging
import math
import os
from collections.abc import Callable, Sequence
from datetime import datetime

from ._decorate import Function
from ._fallback import Chain, Fallback, Served
from ._fleet import Fleet
from ._gateway import Gateway
from ._guard import Guard
from ._heartbeat import Heartbeat
from ._log_handler import LogHandler
from ._messages import Notice, RelayedAction, write_time
from ._names import check_service, tidy_scope
from ._operation import Operation
from ._queue import Stats
from ._reporter import Reporter, failure_of
from ._retry import Retries, with_retries
from ._sender import Sender
from ._subscriber import Subscriber

DEFAULT_GATEWAY = "http://127.0.0.1:7477"


class Client:
    """One service's link to a gateway. Make one for the process, and use it from any thread or task.

    Making it does not wait for the gateway, and reporting never waits for the network or raises.
    A `scope` says who is affected, as a path such as `acme` or `acme/chat7`. Empty is the whole service.

    Args:
        service: Its name, such as `chat`.
        gateway: The gateway's URL. Defaults to `FAULTGATE_GATEWAY`, and then to http://127.0.0.1:7477.
        token: Defaults to `FAULTGATE_TOKEN`.
        lane: Defaults to `FAULTGATE_LANE`. It is needed only where a gateway serves several.
        environment: Such as `production`. Defaults to `FAULTGATE_ENVIRONMENT`.
        observe: Guards report and count calls, but never hold one.
        queue_bytes_max: The memory for records that wait to be sent.
    """

    def __init__(
        self,
        service: str,
        *,
        gateway: str | None = None,
        token: str | None = None,
        lane: str | None = None,
        environment: str | None = None,
        observe: bool = False,
        queue_bytes_max: int = 4 << 20,
    ) -> None:
        check_service(service)
        self._service = service
        url = _setting(gateway, "FAULTGATE_GATEWAY") or DEFAULT_GATEWAY
        self._gateway = Gateway(url, _setting(token, "FAULTGATE_TOKEN"), _setting(lane, "FAULTGATE_LANE"))
        self._sender = Sender(self._gateway, service, queue_bytes_max)
        self._reporter = Reporter(self._sender, _setting(environment, "FAULTGATE_ENVIRONMENT"))
        self._fleet = Fleet(self._gateway, service, self._reporter, observe)

    def guard(self, dependency: str, scope: object = "") -> Guard:
        """Guards a call to `dependency`, in `with` or `async with`, or as a decorator.

        It raises `Held` in place of a call that the fleet is not to make. An exception from the call is reported and
        raised again.
        """
        return Guard(self._fleet, dependency, tidy_scope(scope))

    def report(self, error: BaseException | str, *, scope: object = "", **fields: object) -> None:
        """Reports an exception with its causes, or a text. `fields` are any of a Failure's, such as `code`."""
        self._reporter.failure({**failure_of(error), **fields, "scope": tidy_scope(scope)})

    def recovered(self, code: str, *, scope: object = "", dependency: str = "") -> None:
        """Ends the conditions with this code, in `scope` and below. An empty code ends nothing."""
        if code and str(code).strip():
            self._reporter.outcome("RECOVERED", {"code": code, "scope": tidy_scope(scope), "dependency": dependency})

    def operation(self, correlation_id: object = "", *, scope: object = "") -> Operation:
        """One piece of work, which may take several attempts. Without an id it gets a unique one."""
        return Operation(self._reporter, str(correlation_id or "").strip(), tidy_scope(scope))

    def retry(self, *, attempts: int = 3, wait: float = 1.0, scope: object = "") -> Callable[[Function], Function]:
        """A decorator that makes each call an operation with up to `attempts` in all. Waits double from `wait` s."""

        def new_retries() -> Retries:
            return Retries(self._reporter, tidy_scope(scope), attempts, wait)

        return lambda function: with_retries(function, new_retries)

    def fallback(self, component: str, *, default: object, cached: object = None, scope: object = "") -> Fallback:
        """Makes a function return `Served`: its value, else its last one, else `cached`, else `default`."""
        served = Served(default, "default") if cached is None else Served(cached, "cached")
        return Fallback(Chain(self._reporter, tidy_scope(scope), component, served))

    def quota(
        self, name: str, used: float, limit: float, *, reset_at: datetime | None = None, scope: object = ""
    ) -> None:
        """Reports a reading of an allowance. The gateway warns as it runs low, and blocks the scope at its end."""
        reading = {
            "name": name,
            "used": used,
            "limit": 0 if limit == math.inf else limit,
            "reset_at": write_time(reset_at) if isinstance(reset_at, datetime) else reset_at,
            "scope": tidy_scope(scope),
        }
        self._sender.push("quota", reading)

    def heartbeat(self, component: str, interval: float = 30.0, *, scope: object = "") -> Heartbeat:
        """Beats now and then every `interval` seconds. Give each replica's component a name of its own."""
        return Heartbeat(self._sender, component, interval, tidy_scope(scope))

    def subscribe(
        self,
        *,
        services: Sequence[str] | None = None,
        scope: object = None,
        on_notice: Callable[[Notice], object] | None = None,
        on_action: Callable[[RelayedAction], object] | None = None,
    ) -> Subscriber:
        """Follows this service, or `services`, in the client's environment. Callbacks run on its own thread."""
        query: dict[str, str | Sequence[str]] = {"services": [self._service] if services is None else services}
        if scope is not None:
            query["scope"] = tidy_scope(scope)
        if self._reporter.environment:
            query["environments"] = self._reporter.environment
        return Subscriber(self._gateway, query, on_notice, on_action)

    def log_handler(self, level: int = logging.ERROR) -> logging.Handler:
        """A handler that reports log records. It leaves out exceptions that were already reported."""
        return LogHandler(self._reporter, level)

    def flush(self, timeout: float = 2.0) -> bool:
        """Waits until what was reported so far is stored or dropped. If it returns False, `stats()` has the cause."""
        return self._fleet.flush(timeout)

    def stats(self) -> Stats:
        return self._sender.stats()

    def close(self, timeout: float = 2.0) -> None:
        """Flushes, and stops the client's threads. A process that is exiting need not call it."""
        self.flush(timeout)
        self._fleet.close()
        self._sender.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _setting(given: str | None, variable: str) -> str:
    return (os.environ.get(variable, "") if given is None else given).strip()
