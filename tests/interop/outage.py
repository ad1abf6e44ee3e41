"""Stops and restarts a real Redis under a Python and a Node service, which are instrumented from outside.

Usage: outage.py FAULTGATE NATS_SERVER REDIS_SERVER, with node on PATH. `make interop` does that.
"""

import signal
import socket
import sys
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from harness import HERE, PATIENCE_SECONDS, Process, Servers, call, check, expect, run

FAILED_REQUESTS = 13
SECONDS_BETWEEN_REQUESTS = 0.3
RECOVERY_SECONDS_MAX = 25
CONFIG = """
# An incident otherwise waits 2 min for more before it ends.
rules.incident_quiet = "2s"

# Without a name, a loopback address belongs to its service, and each would have an incident of its own.
[[dependencies]]
name = "cache"
hosts = ["localhost", "127.0.0.1"]
"""


def start_services(servers: Servers, address: str, redis_port: int) -> dict[str, int]:
    """The port of each service. Their SDKs batch as they do by default, and look for no cloud around them."""
    instrument = str(Path(sys.executable).with_name("opentelemetry-instrument"))
    commands = {
        "python-shop": [instrument, sys.executable, str(HERE / "python/shop.py")],
        "node-shop": ["node", "--require", str(HERE / "node/instrument.cjs"), str(HERE / "node/shop.cjs")],
    }
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_NODE_RESOURCE_DETECTORS": "env,host,process",
    }
    started = {
        service: servers.start(*command, str(redis_port), env=env | {"OTEL_SERVICE_NAME": service})
        for service, command in commands.items()
    }
    return {service: int(process.wait_for(r"listening on (\d+)")[1]) for service, process in started.items()}


def visit(ports: dict[str, int]) -> list[str]:
    """Sends each service one request, and returns those that failed it."""
    failed = []
    for service, port in ports.items():
        with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", "/")
            if connection.getresponse().status != 200:
                failed.append(service)
    time.sleep(SECONDS_BETWEEN_REQUESTS)
    return failed


def main(faultgate: str, nats_server: str, redis_server: str) -> None:
    with Servers(faultgate, nats_server) as servers, socket.socket() as reserved:
        # While this socket is bound, the system gives the port to nobody who does not ask for it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        redis_port = reserved.getsockname()[1]

        def start_redis() -> Process:
            flags = ["--bind", "127.0.0.1", "--port", str(redis_port), "--save", "", "--dir", str(servers.folder)]
            redis = servers.start(redis_server, *flags)
            redis.wait_for("Ready to accept connections")
            return redis

        def listed(what: str, query: str = "") -> list[Any]:
            answer: Any = call(f"http://{address}/v1/{what}{query}")
            return list(answer.get(what, []))

        redis = start_redis()
        _, address = servers.serve(env={"FAULTGATE_CONFIG": servers.write("faultgate.toml", CONFIG)})
        ports = start_services(servers, address, redis_port)
        check("both services work", visit(ports) + visit(ports), [])

        redis.stop(signal.SIGTERM)
        failed = Counter(service for _ in range(FAILED_REQUESTS) for service in visit(ports))
        check("every request fails without Redis", failed, dict.fromkeys(ports, FAILED_REQUESTS))
        expect("tier B stands for both", lambda: {one["service"] for one in listed("conditions")} == set(ports))

        start_redis()
        returned = time.monotonic()

        def has_ended() -> bool:
            failed.update(visit(ports))
            return not listed("conditions")

        expect("the outage ends by itself", has_ended)
        seconds = time.monotonic() - returned
        check(f"that took {seconds:.0f} s, of {RECOVERY_SECONDS_MAX} at most", seconds <= RECOVERY_SECONDS_MAX, True)

        expect("its incident ends", lambda: all("endedAt" in one for one in listed("incidents")))
        incidents = listed("incidents")
        told = [(one["dependency"], one["endReason"], one["endedByCalls"]) for one in incidents]
        check("it is one incident", told, [("cache", "END_REASON_RECOVERED", True)])
        counted = {one["service"]: int(one["total"]) for one in incidents[0]["services"]}
        check("it counts the failed requests", counted, failed)
        gateway: Any = call(f"http://{address}/v1/gateway")
        check("nothing else is counted", int(gateway["lanes"][0]["totals"]["failures"]), failed.total())


if __name__ == "__main__":
    run(main, __doc__)
