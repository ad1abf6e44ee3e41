"""Runs the commands of docs/tutorial.md in one shell, and compares what they print with what the page shows.

Usage: tutorial.py FAULTGATE REDIS_SERVER. `make test-manual` does that.

An `sh` block runs once, and must succeed. If a `text` block follows it, it only looks at something, and is repeated
until it prints that text. The built binary stands in for `cargo install`, and free ports for those of the page.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import markdown
from project import ROOT

INSTALL = "cargo install --locked --path crates/gateway\n"
PAGE_PORTS = ["6390", "8390", "8391"]
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Step:
    script: str
    shown: str | None


def steps(page: str) -> Iterator[Step]:
    for block, following in pairwise([*markdown.blocks(page), markdown.Block("", "")]):
        if block.language == "sh":
            yield Step(block.text, following.text if following.language == "text" else None)


def agrees(printed: str, shown: str) -> bool:
    """Ids, numbers and spacing may differ from the page's. On the page, `...` stands for any text."""

    def outline(text: str) -> str:
        lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
        return re.sub(r"\b[0-9a-f]{16}\b|\d+(?:[.,]\d+)*", "0", "".join(f"{line}\n" for line in lines))

    pattern = ".*".join(map(re.escape, outline(shown).split("...")))
    return re.fullmatch(pattern, outline(printed), re.DOTALL) is not None


def check_agrees() -> None:
    """The comparison must be able to fail."""
    shown = "3 ordered\n...\n9 held\n"
    assert agrees("  12 ordered\nfailed\n 7 held\n", shown)
    for printed in ["", "3 ordered\n", "3 failed\nfailed\n9 held\n", "3 ordered\nfailed\n9 held\n1 failed\n"]:
        assert not agrees(printed, shown), printed


def free_ports(count: int) -> list[str]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(listener.getsockname()[1]) for listener in listeners]


@dataclass(frozen=True)
class Shell:
    """The reader's terminal. It exits at the first command that fails."""

    bash: subprocess.Popen[str]
    folder: Path

    def run(self, script: str, *, may_fail: bool) -> str:
        assert self.bash.stdin and self.bash.stdout
        file, output = self.folder / "step.sh", self.folder / "step.out"
        file.write_text(script)
        command = f"source '{file}' >'{output}' 2>&1 </dev/null"
        print(f"({command}) || true" if may_fail else command, "echo", sep="\n", file=self.bash.stdin, flush=True)
        if not self.bash.stdout.readline():
            raise self.failure(f"a command failed in\n{script}\nIt printed:\n{output.read_text()}")
        return output.read_text()

    def wait_until_shown(self, script: str, shown: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not agrees(printed := self.run(script, may_fail=True), shown):
            if time.monotonic() > deadline:
                raise self.failure(f"{script}\nThe page shows:\n{shown}\nIt printed:\n{printed}")
            time.sleep(0.1)

    def failure(self, problem: str) -> SystemExit:
        logs = [f"{log.name} ends:\n{log.read_text()[-600:]}" for log in sorted(self.folder.glob("*/*.log"))]
        return SystemExit("\n".join([*logs, f"FAILED docs/tutorial.md: {problem}"]))


@contextmanager
def open_shell(programs: dict[str, str], settings: dict[str, str]) -> Iterator[Shell]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for program, path in programs.items():
            (folder / program).symlink_to(Path(path).absolute())
        # The developer's own settings must not reach the tutorial's programs. Only pip may use a proxy.
        env = {key: value for key, value in os.environ.items() if not re.match("FAULTGATE_|FLASK_|OTEL_", key)}
        env |= {"PATH": f"{folder}:{env['PATH']}", "TMPDIR": name, "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            ["bash", "-e"], cwd=ROOT, env=env | settings, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        ) as bash:
            try:
                yield Shell(bash, folder)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(bash.pid, signal.SIGKILL)


def main(faultgate: str, redis_server: str) -> None:
    check_agrees()
    install, *rest = steps((ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    if install.script != INSTALL:
        sys.exit(f"FAILED docs/tutorial.md: its first block must be {INSTALL}")

    api_port, *others = free_ports(1 + len(PAGE_PORTS))
    ports = dict(zip(PAGE_PORTS, others, strict=True))
    settings = {
        "FAULTGATE_LISTEN": f"127.0.0.1:{api_port}",
        "FAULTGATE_OPS_LISTEN": "127.0.0.1:0",
        "FAULTGATE_GATEWAY": f"http://127.0.0.1:{api_port}",
        # The versions of Flask and redis that the other tests use.
        "PIP_CONSTRAINT": str(ROOT / "tests/interop/requirements.txt"),
    }
    with open_shell({"faultgate": faultgate, "redis-server": redis_server}, settings) as shell:
        for step in rest:
            script = re.sub(r"\b\d{4}\b", lambda number: ports.get(number[0], number[0]), step.script)
            if step.shown is None:
                shell.run(script, may_fail=False)
            else:
                shell.wait_until_shown(script, step.shown)
            print("ok", step.script.splitlines()[0], flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    main(*sys.argv[1:])
