"""Signs of life."""

import os
import threading
from types import TracebackType

from ._messages import write_duration
from ._process import start_thread
from ._sender import Sender

INTERVAL_MIN = 0.1
INTERVAL_MAX = 24 * 3600.0


class Heartbeat:
    """What `Client.heartbeat` returns. It beats until `stop`, or until its `with` block ends.

    If the process dies or the block raises, the beats just cease, and the gateway opens `PRODUCER_SILENT`.
    """

    def __init__(self, sender: Sender, component: str, interval: float, scope: str) -> None:
        self._sender = sender
        self._interval = min(max(interval, INTERVAL_MIN), INTERVAL_MAX)
        self._beat = {"component": component, "scope": scope, "interval": write_duration(self._interval)}
        self._process = os.getpid()
        self._ceased = threading.Event()
        # Beats are queued under this lock, so that none can follow the last.
        self._lock = threading.RLock()
        sender.push("heartbeat", self._beat)
        start_thread("heartbeat", self._run)

    def stop(self) -> None:
        """Says that the component stops on purpose. The child of a fork cannot stop its parent's heartbeat."""
        if os.getpid() != self._process:
            return
        with self._lock:
            if not self._ceased.is_set():
                self._ceased.set()
                self._sender.push("heartbeat", {**self._beat, "stopping": True})

    def __enter__(self) -> "Heartbeat":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            self._ceased.set()
        else:
            self.stop()

    def _run(self) -> None:
        while not self._ceased.wait(self._interval) and not self._sender.is_closed:
            with self._lock:
                if not self._ceased.is_set():
                    self._sender.push("heartbeat", self._beat)
