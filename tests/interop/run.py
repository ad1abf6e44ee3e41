"""Runs the Python and Node examples, and the manual's curl and grpcurl lines, against the binary.

Usage: run.py FAULTGATE NATS_SERVER, with node, curl and grpcurl on PATH. `make interop` does that.
"""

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
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

HERE = Path(__file__).resolve().parent
MANUAL = HERE.parent.parent / "docs" / "clients.md"
PATIENCE_SECONDS = 30
TOKEN = "a-token-for-the-examples"


class Process:
    """A child in a process group of its own, whose output can be waited for."""

    def __init__(self, *command: str, env: dict[str, str] | None = None) -> None:
        self.name = " ".join(command)
        self.seen: list[str] = []
        self.lines: queue.Queue[str | None] = queue.Queue()
        # The developer's own gateway settings and proxies must not reach the servers or clients.
        own = {
            name: value for name, value in os.environ.items() if not re.search("(?i)^(faultgate|otel)_|proxy$", name)
        }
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

    def succeed(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self.child.wait(PATIENCE_SECONDS) == 0:
                return
        raise self.failure(f"the exit status is {self.child.returncode}")

    def stop(self, how: signal.Signals) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, how)
        self.child.wait(PATIENCE_SECONDS)


def example(language: str, role: str, *arguments: str) -> Process:
    program, suffix = {"python": (sys.executable, "py"), "node": ("node", "js")}[language]
    return Process(program, str(HERE / language / f"{role}.{suffix}"), *arguments, env={"FAULTGATE_TOKEN": TOKEN})


def produce(language: str, service: str, target: str) -> None:
    with example(language, "producer", service, target) as producer:
        producer.succeed()


def expect_story(subscribers: list[Process], service: str) -> None:
    """The next two notices are the service's one failure and its end, with no snapshot or gap before them."""
    for subscriber in subscribers:
        for kind, count, standing in [("OPENED", 1, 1), ("ENDED", 0, 0)]:
            expected = f"NOTICE_KIND_{kind} {service} UPSTREAM_TIMEOUT TIER_B count={count} standing={standing}"
            if subscriber.wait_for("^(NOTICE|snapshot|gap)").string != expected:
                raise subscriber.failure(f"expected {expected!r}")
    print(f"ok {service}, as both subscribers saw it")


def run_manual(address: str) -> None:
    """Runs each shell block that ends in `# prints: TEXT`, or `# streams: TEXT` if it never exits."""
    section = MANUAL.read_text().partition("## curl and grpcurl")[2]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    if not blocks:
        sys.exit(f"FAILED: {MANUAL} has no curl or grpcurl lines")
    for block in blocks:
        promise = re.search(r"^# (prints|streams): (.+)\n\Z", block, re.MULTILINE)
        if not promise:
            sys.exit(f"FAILED: this block does not say what it prints:\n{block}")
        with Process("sh", "-ec", block, env={"GATEWAY": address}) as shell:
            shell.wait_for(re.escape(promise[2]))
            if promise[1] == "prints":
                shell.succeed()
        print(f"ok {block.split()[0]} {promise[1]} {promise[2]}")


def main(faultgate: str, nats_server: str) -> None:
    with ExitStack() as stack:
        store = stack.enter_context(tempfile.TemporaryDirectory())
        broker = stack.enter_context(Process(nats_server, "-js", "-sd", store, "-a", "127.0.0.1", "-p", "-1"))
        nats = "nats://" + broker.wait_for(r"client connections on (\S+)")[1]
        broker.wait_for("Server is ready")

        tokens = Path(store) / "tokens.toml"
        tokens.write_text(f'[[tokens]]\ntoken = "{TOKEN}"\ncan = ["publish", "subscribe"]\n')

        def serve(listen: str, tokens_file: str) -> tuple[Process, str]:
            flags = ["--nats", nats, "--listen", listen, "--ops-listen", "127.0.0.1:0", "--log-format", "json"]
            env = {"FAULTGATE_AUTH_TOKENS_FILE": tokens_file}
            gateway = stack.enter_context(Process(faultgate, "serve", *flags, env=env))
            line = json.loads(gateway.wait_for('"listening"').string)
            return gateway, line.get("fields", line)["api"]

        gateway, address = serve("127.0.0.1:0", str(tokens))
        subscribers = [stack.enter_context(example(language, "subscriber", address)) for language in ("python", "node")]
        for subscriber in subscribers:
            subscriber.wait_for("^snapshot standing=0")
        for language in ("python", "node"):
            for way, target in (("nats", nats), ("grpc", address)):
                produce(language, f"{language}-{way}", target)
                expect_story(subscribers, f"{language}-{way}")

        gateway.stop(signal.SIGTERM)
        produce("python", "while-the-gateway-was-down", nats)
        # Without tokens from here on, as the manual's lines expect.
        serve(address, "")
        expect_story(subscribers, "while-the-gateway-was-down")

        run_manual(address)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    main(sys.argv[1], sys.argv[2])
