"""Runs Python and Node programs that really fail under `faultgate exec`, and checks the kind in each report.

Usage: kinds.py FAULTGATE, with node on PATH. `make interop` does that.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

# A kind, the file to run, and its source. REFUSING and SILENT name loopback ports of this script's own.
PROGRAMS = [
    ("FILE_ACCESS", "a.py", "open('missing.txt')"),
    ("FILE_ACCESS", "a.js", "require('fs').readFileSync('missing.txt')"),
    ("FUNCTION_ERROR", "a.py", "deploy_all()"),
    ("FUNCTION_ERROR", "a.py", "import left_pad"),
    ("FUNCTION_ERROR", "a.js", "deployAll()"),
    ("SYNTAX_ERROR", "a.py", "def broken(:"),
    ("SYNTAX_ERROR", "a.js", "function broken( {"),
    ("ASSERTION_FAILURE", "a.py", "assert 1 + 1 == 3"),
    (
        "ASSERTION_FAILURE",
        "a.py",
        "import unittest\nclass T(unittest.TestCase):\n def test_sum(self): self.assertEqual(2, 3)\nunittest.main()",
    ),
    ("ASSERTION_FAILURE", "a.js", "require('node:test')('sum', () => require('assert').strictEqual(2, 3))"),
    ("TYPE_ERROR", "a.py", "1 + 'one'"),
    ("TYPE_ERROR", "a.js", "null.length"),
    ("TIMEOUT", "a.py", "import socket\nsocket.create_connection(('127.0.0.1', SILENT), 0.1).recv(1)"),
    ("MEMORY_ERROR", "a.py", "bytearray(1 << 60)"),
    ("NETWORK_ERROR", "a.py", "import socket\nsocket.create_connection(('127.0.0.1', REFUSING))"),
    ("NETWORK_ERROR", "a.js", "require('net').connect(REFUSING, '127.0.0.1')"),
    (
        "RESOURCE_ERROR",
        "a.py",
        "import resource as r\nr.setrlimit(r.RLIMIT_NOFILE, (20, 20))\nkept = [open('a.py') for _ in range(30)]",
    ),
    ("RESOURCE_ERROR", "a.js", "require('net').createServer().listen(SILENT, '127.0.0.1')"),
    ("UNKNOWN", "a.py", "raise SystemExit('the moon is in the wrong phase')"),
]


def kind_of(faultgate: Path, gateway: str, name: str, source: str) -> tuple[str, str]:
    """The kind in the report, and all that was printed."""
    program = sys.executable if name.endswith(".py") else "node"
    command = [str(faultgate), "exec", "--gateway", gateway, "--report", "report.json", "--", program, name]
    env = {name: value for name, value in os.environ.items() if not name.startswith("FAULTGATE_")}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, name).write_text(source + "\n")
        run = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True, timeout=60)
        report = Path(directory, "report.json")
        kind = json.loads(report.read_text())["why"]["kind"] if report.exists() else "no report"
    return kind.removeprefix("CAUSE_KIND_"), run.stdout + run.stderr


def main(faultgate: Path) -> None:
    wrong = 0
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        closed, mute = (str(one.getsockname()[1]) for one in (refusing, silent))
        for expected, name, template in PROGRAMS:
            source = template.replace("REFUSING", closed).replace("SILENT", mute)
            kind, output = kind_of(faultgate, f"127.0.0.1:{closed}", name, source)
            wrong += kind != expected
            print(f"ok {kind} from {name}" if kind == expected else f"FAILED: {kind}, not {expected}, from\n{output}")
    if wrong:
        sys.exit(f"FAILED: {wrong} of {len(PROGRAMS)} programs got the wrong kind")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
