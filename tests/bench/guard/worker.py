"""One process of a fleet: it calls the provider at a steady rate, and tells what became of each call."""

import logging
import time
from collections.abc import Callable
from ctypes import c_bool
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from multiprocessing.queues import SimpleQueue

import pybreaker
from faultgate_client import Client, Held

from provider import ProviderError, ask

SECONDS_BETWEEN_CALLS = 0.5
# A worker ends by itself after this long, even if the benchmark was killed.
LIFE_SECONDS = 300

CallForTenant = Callable[[str], None]


@dataclass(frozen=True)
class NoBreaker:
    def protect(self, call: Callable[[], None]) -> CallForTenant:
        return lambda _tenant: call()


@dataclass(frozen=True)
class PyBreaker:
    reset_timeout: int

    def protect(self, call: Callable[[], None]) -> CallForTenant:
        # The call that opens the breaker raises its own error, so that it is not taken for a held one.
        breaker = pybreaker.CircuitBreaker(reset_timeout=self.reset_timeout, throw_new_error_on_trip=False)
        return lambda _tenant: breaker.call(call)


@dataclass(frozen=True)
class Guard:
    gateway: str
    token: str

    def client(self) -> Client:
        return Client("chat", gateway=self.gateway, token=self.token)

    def protect(self, call: Callable[[], None]) -> CallForTenant:
        client = self.client()

        def guarded(tenant: str) -> None:
            with client.guard("openai", scope=tenant):
                call()

        return guarded


Protection = NoBreaker | PyBreaker | Guard


@dataclass(frozen=True)
class Call:
    worker: int
    # By the monotonic clock, which all processes share.
    began: float
    seconds: float
    worked: bool
    # Empty unless a breaker kept the call from the provider.
    held_with: str


@dataclass(frozen=True)
class Worker:
    number: int
    protection: Protection
    # It calls for each in turn.
    tenants: list[str]
    port: int
    # Its calls come this long after each multiple of `SECONDS_BETWEEN_CALLS`.
    offset: float

    def run(self, paused: c_bool, results: "SimpleQueue[Call]") -> None:
        # Otherwise each worker warns when a server is killed, in the middle of the table.
        logging.getLogger("faultgate_client").setLevel(logging.ERROR)
        connection = HTTPConnection("127.0.0.1", self.port, timeout=10)
        call = self.protection.protect(partial(ask, connection))
        for tenant in islice(cycle(self.tenants), int(LIFE_SECONDS / SECONDS_BETWEEN_CALLS)):
            time.sleep((self.offset - time.monotonic()) % SECONDS_BETWEEN_CALLS)
            if not paused.value:
                results.put(self.attempt(partial(call, tenant)))

    def attempt(self, call: Callable[[], None]) -> Call:
        began = time.monotonic()
        worked = False
        held_with = ""
        try:
            call()
            worked = True
        except Held as held:
            held_with = held.code
        except pybreaker.CircuitBreakerError:
            held_with = "pybreaker"
        except (ProviderError, OSError):
            pass
        return Call(self.number, began, time.monotonic() - began, worked, held_with)
