"""Prints the memory of an owner and a follower, from which the charts' resources are sized.

python3 tests/kube/footprint.py BINARY, on Linux.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from charts import ROOT, run

NATS_PORT, OWNER_PORT, FOLLOWER_PORT = 17420, 17430, 17440


def report(phase: str, processes: dict[str, int]) -> None:
    for role, pid in processes.items():
        status = Path(f"/proc/{pid}/status").read_text()
        mib = {key: int(kib) // 1024 for key, kib in re.findall(r"(\w+):\s+(\d+) kB", status)}
        print(f"{phase:<14}{role:<10}heap {mib['RssAnon']:>4} MiB, peak resident {mib['VmHWM']:>4} MiB")


def main(binary: str) -> None:
    with ExitStack() as stack:

        def start(*command: str) -> int:
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            time.sleep(3)
            assert process.poll() is None, f"{command} ended; is its port taken?"
            return process.pid

        def serve(port: int, *flags: str) -> int:
            addresses = [f"--listen=127.0.0.1:{port}", f"--ops-listen=127.0.0.1:{port + 1}"]
            return start(binary, "serve", f"--nats=nats://127.0.0.1:{NATS_PORT}", *addresses, *flags)

        store = stack.enter_context(tempfile.TemporaryDirectory())
        nats = run(ROOT / "tests/scripts/tool", "nats-server").strip()
        start(nats, "--addr=127.0.0.1", f"--port={NATS_PORT}", "--jetstream", f"--store_dir={store}")
        processes = {"owner": serve(OWNER_PORT), "follower": serve(FOLLOWER_PORT, "--follow")}
        gateway = f"--gateway=127.0.0.1:{OWNER_PORT}"
        report("idle", processes)

        run(binary, "demo", "--traffic", "--duration=30s", gateway)
        report("demo traffic", processes)

        # Hard blocks always open, so these are several times what the state's budget holds.
        block = {"category": "auth", "severity": "critical", "retryable": False, "message": "no " * 100}
        for batch in range(100):
            failures = [block | {"code": f"C{batch % 10}", "scope": f"t{batch}/{n}"} for n in range(500)]
            run(binary, "send", "--service=fill", gateway, stdin=json.dumps(failures))
        for _ in range(120):
            time.sleep(1)
            [lane] = json.loads(run(binary, "status", "--json", "--service=none", gateway))["gateway"][
                "lanes"
            ]
            if not lane.get("lag") and int(lane["totals"]["failures"]) >= 100 * 500:
                break
        assert "TROUBLE_KIND_STATE_FULL" in [trouble["kind"] for trouble in lane.get("troubles", [])], lane
        report("state full", processes)


if __name__ == "__main__":
    main(sys.argv[1])
