"""Has the Python and Node SDKs of Sentry and OpenTelemetry report a real connection error and a real bug.

Usage: sdks.py FAULTGATE NATS_SERVER, with node on PATH. `make interop` does that.
"""

import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any

from harness import HERE, Servers, call, check, expect, run

TOKEN = "a_token_for_the_sdks"


def programs(address: str) -> dict[str, tuple[list[str], dict[str, str]]]:
    """Each service's command, and the variables that the manual gives for it."""
    instrument = str(Path(sys.executable).with_name("opentelemetry-instrument"))
    python_otel = [instrument, sys.executable, str(HERE / "python/with_otel.py")]

    def sentry(service: str) -> dict[str, str]:
        return {"SENTRY_DSN": f"http://{TOKEN}@{address}/sentry/{service}/1"}

    def otel(service: str, protocol: str, compression: str) -> dict[str, str]:
        settings = {
            "ENDPOINT": f"http://{address}",
            "HEADERS": f"authorization=Bearer%20{TOKEN}",
            "PROTOCOL": protocol,
            "COMPRESSION": compression,
        }
        return {"OTEL_SERVICE_NAME": service} | {f"OTEL_EXPORTER_OTLP_{key}": text for key, text in settings.items()}

    return {
        "python-sentry": ([sys.executable, str(HERE / "python/with_sentry.py")], sentry("python-sentry")),
        "node-sentry": (["node", str(HERE / "node/with-sentry.js")], sentry("node-sentry")),
        "python-grpc": (python_otel, otel("python-grpc", "grpc", "gzip")),
        "python-protobuf": (python_otel, otel("python-protobuf", "http/protobuf", "deflate")),
        "node-json": (["node", str(HERE / "node/with-otel.js")], otel("node-json", "http/json", "none")),
    }


def main(faultgate: str, nats_server: str) -> None:
    with Servers(faultgate, nats_server) as servers, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        tokens = servers.write("tokens.toml", f'[[tokens]]\ntoken = "{TOKEN}"\ncan = ["publish", "subscribe"]\n')
        _, address = servers.serve(env={"FAULTGATE_AUTH_TOKENS_FILE": tokens})

        def both(service: str) -> list[Any]:
            listed: Any = call(f"http://{address}/v1/conditions?include_recent=true&service={service}", token=TOKEN)
            conditions = sorted(listed.get("conditions", []), key=lambda condition: condition["tier"])
            return conditions if len(conditions) >= 2 else []

        for service, (command, env) in programs(address).items():
            program = servers.start(*command, str(refusing.getsockname()[1]), env=env)
            # An exception that nobody catches is reported too.
            program.end(1 if service == "python-sentry" else 0)
            found = expect(f"{service} reports", partial(both, service))
            told = [(one["tier"], one["category"], one["scope"]) for one in found]
            expected = [("TIER_B", "CATEGORY_NETWORK", "acme"), ("TIER_C", "CATEGORY_APPLICATION", "acme")]
            check("the connection error is B and the bug is C", told, expected)
            check("the error is named", found[0]["code"], "CONNECTION_REFUSED")
            check("the bug has its stack", "with" in found[1]["sample"]["detail"], True)

        gateway: Any = call(f"http://{address}/v1/gateway", token=TOKEN)
        check("each counts once, and none as flawed", gateway["lanes"][0]["totals"], {"failures": "10"})


if __name__ == "__main__":
    run(main, __doc__)
