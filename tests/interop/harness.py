"""Servers that end with their test, and ways to wait for what they say."""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from inspect import signature
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")

HERE = Path(__file__).resolve().parent
PATIENCE_SECONDS = 30


class Process:
    """A child in a process group of its own, whose output can be waited for."""

    def __init__(self, *command: str, env: dict[str, str] | None = None) -> None:
        self.name = " ".join(command)
        self.seen: list[str] = []
        self.lines: queue.Queue[str | None] = queue.Queue()
        # The developer's own gateway settings and proxies must not reach the servers or clients.
        theirs = re.compile("(?i)^(faultgate|otel|sentry)_|proxy$")
        own = {name: value for name, value in os.environ.items() if not theirs.search(name)}
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=own | (env or {}),
            start_new_session=True,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def _read(self) -> None:
        for line in self.child.stdout or []:
            self.lines.put(line.rstrip())
        self.lines.put(None)

    def failure(self, problem: str) -> SystemExit:
        while not self.lines.empty():
            self.seen.append(self.lines.get() or "")
        return SystemExit("\n".join([f"FAILED {self.name}: {problem}", *self.seen[-30:]]))

    def wait_for(self, pattern: str) -> re.Match[str]:
        """Finds the next line that matches."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with suppress(queue.Empty):
            while (line := self.lines.get(timeout=max(0, deadline - time.monotonic()))) is not None:
                self.seen.append(line)
                if match := re.search(pattern, line):
                    return match
        raise self.failure(f"no line matches {pattern!r}")

    def end(self, status: int = 0) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self.child.wait(PATIENCE_SECONDS) == status:
                return
        raise self.failure(f"the exit status is {self.child.returncode}")

    def stop(self, how: signal.Signals) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, how)
        self.child.wait(PATIENCE_SECONDS)


class Servers(ExitStack):
    """A folder, a nats-server, and whatever else is started."""

    def __init__(self, faultgate: str, nats_server: str) -> None:
        super().__init__()
        self.faultgate, self.nats_server = faultgate, nats_server

    def __enter__(self) -> Self:
        with ExitStack() as on_error:
            on_error.push(self)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
            self.broker = self.start(self.nats_server, "-js", "-sd", str(self.folder), "-a", "127.0.0.1", "-p", "-1")
            self.nats = "nats://" + self.broker.wait_for(r"client connections on (\S+)")[1]
            self.broker.wait_for("Server is ready")
            on_error.pop_all()
        return self

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def start(self, *command: str, env: dict[str, str] | None = None) -> Process:
        return self.enter_context(Process(*command, env=env))

    def serve(self, listen: str = "127.0.0.1:0", env: dict[str, str] | None = None) -> tuple[Process, str]:
        """A gateway, and the address of its API."""
        flags = ["--nats", self.nats, "--listen", listen, "--ops-listen", "127.0.0.1:0", "--log-format", "json"]
        gateway = self.start(self.faultgate, "serve", *flags, env=env)
        return gateway, json.loads(gateway.wait_for('"listening"').string)["api"]


def call(url: str, body: object = None, token: str = "") -> object:
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    if token:
        request.add_header("Authorization", f"Bearer {token}")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE_SECONDS) as answer:
        return json.load(answer)


def expect(what: str, look: Callable[[], T]) -> T:
    """Polls until `look` finds something."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: {what}")
        time.sleep(0.05)
    print(f"ok {what}")
    return found


def check(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"FAILED: {what}: expected {expected}, got {actual}")
    print(f"ok {what}")


def run(main: Callable[..., None], usage: str | None) -> None:
    if len(sys.argv) - 1 != len(signature(main).parameters):
        sys.exit(usage)
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    main(*sys.argv[1:])
