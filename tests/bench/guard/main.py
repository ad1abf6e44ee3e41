"""Fleets of Python workers and their guard. Run it with `make bench ROWS=guard`.

tests/bench/README.md has the method.
"""

import argparse
import os
import signal
import sys
import time

import faults
import outage
import overhead
import table
from harness import Servers

PARTS = {
    "outage": outage.compare,
    "kill-gateway": faults.kill_gateway,
    "kill-nats": faults.kill_nats,
    "kill-during-hold": faults.kill_nats_during_hold,
    "one-of-many": faults.cut_off_one_of_many,
    "one-of-two": faults.cut_off_one_of_two,
    "among-tenants": faults.cut_off_one_among_tenants,
    "top-up": faults.top_up,
    "one-token": faults.many_on_one_token,
    "overhead": overhead.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faultgate")
    parser.add_argument("nats_server")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()

    # So that the servers and workers are stopped then too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    # The developer's own settings must not reach the workers. One instance name for all would make them one voter.
    for name in list(os.environ):
        if name.startswith("FAULTGATE_") or name.lower().endswith("_proxy"):
            del os.environ[name]

    started = time.monotonic()
    print(f"Python {sys.version.split()[0]}; load average {os.getloadavg()[0]:.2f} at the start.\n")
    table.header()
    for part in arguments.only:
        with Servers(arguments.faultgate, arguments.nats_server) as servers:
            PARTS[part](servers)
    print(f"\nThe run took {time.monotonic() - started:.0f} s.")
    if table.missed:
        sys.exit("\n- ".join(["\nThese targets were missed:", *table.missed]))


if __name__ == "__main__":
    main()
