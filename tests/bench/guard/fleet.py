"""Worker processes with a provider of their own, and the gateway that guards them."""

import math
import multiprocessing
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_bool
from multiprocessing.queues import SimpleQueue
from typing import Self

from harness import Process, Servers
from provider import Provider
from worker import SECONDS_BETWEEN_CALLS, Call, Guard, Protection, Worker

TENANTS = [f"tenant-{number}" for number in range(20)]
# Traffic is full, or a fleet has started, once every call has worked for this long.
STEADY_SECONDS = 3

# Workers are forked from a process that has done the imports, so they start quickly. It looks in PYTHONPATH.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["main"])


def wait_until(happened: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True


def start_gateway(servers: Servers) -> tuple[Process, Guard]:
    """A gateway with its default settings, and one token for all workers."""
    token = secrets.token_hex(24)
    tokens = f'[[tokens]]\ntoken = "{token}"\ncan = ["publish", "subscribe"]\nservices = ["chat"]\n'
    gateway, address = servers.serve(env={"FAULTGATE_AUTH_TOKENS_FILE": servers.write("tokens.toml", tokens)})
    return gateway, Guard(f"http://{address}", token)


class Fleet(ExitStack):
    """Entering it starts the workers, and waits until all of their calls work.

    Each worker calls for all of `shared_tenants` in turn. Without them, it keeps to one of `TENANTS`.
    """

    def __init__(self, protection: Protection, size: int, shared_tenants: list[str] | None = None) -> None:
        super().__init__()
        self.protection = protection
        self.size = size
        self.shared_tenants = shared_tenants
        self.calls: list[Call] = []
        self.paused = PROCESSES.RawValue(c_bool, False)
        self.results: SimpleQueue[Call] = PROCESSES.SimpleQueue()

    def __enter__(self) -> Self:
        with ExitStack() as on_error:
            on_error.push(self)
            self.provider = self.enter_context(Provider())
            threading.Thread(target=self._collect, daemon=True).start()
            for number in range(self.size):
                tenants = self.shared_tenants or [TENANTS[number % len(TENANTS)]]
                self._start(number, tenants, self.provider.server_port)
            if not wait_until(self.is_steady, 60):
                sys.exit("FAILED: the fleet's calls do not all work, though its provider does")
            on_error.pop_all()
        return self

    def add_cut_off_worker(self, tenants: list[str]) -> int:
        """Starts one more worker, which reaches the gateway but not the provider, and gives its number."""
        # A port that is bound but does not listen refuses every connection.
        refusing = self.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        number = self.size
        self.size += 1
        self._start(number, tenants, refusing.getsockname()[1])
        return number

    def _start(self, number: int, tenants: list[str], port: int) -> None:
        offset = SECONDS_BETWEEN_CALLS * number / self.size
        worker = Worker(number, self.protection, tenants, port, offset)
        process = PROCESSES.Process(target=worker.run, args=(self.paused, self.results))
        process.start()
        self.callback(process.join)
        self.callback(process.kill)

    def _collect(self) -> None:
        while True:
            self.calls.append(self.results.get())

    def since(self, start: float) -> list[Call]:
        return [call for call in self.calls if call.began >= start]

    def first_held(self, start: float) -> dict[int, Call]:
        """For each worker that has had a call held since `start`, the first such call."""
        return {call.worker: call for call in reversed(self.since(start)) if call.held_with}

    def is_steady(self) -> bool:
        """Whether every worker has been calling for `STEADY_SECONDS`, and all those calls worked."""
        start = time.monotonic() - STEADY_SECONDS
        lately = self.since(start)
        calling_before = {call.worker for call in self.calls if call.began < start}
        still_calling = {call.worker for call in lately}
        return len(calling_before & still_calling) == self.size and all(call.worked for call in lately)

    def seconds_to_full_traffic(self, start: float, patience: float = 70) -> float:
        """Waits for full traffic. Gives the time from `start` to the last call that did not work."""
        # Until then, a pause before `start` could pass for a time in which every call worked.
        time.sleep(max(0.0, start + STEADY_SECONDS - time.monotonic()))
        if not wait_until(self.is_steady, patience):
            return math.inf
        return max((call.began - start for call in self.since(start) if not call.worked), default=0.0)
