"""Fails twice under OpenTelemetry's SDK. Usage: opentelemetry-instrument python with_otel.py CLOSED_PORT"""

import socket
import sys
from contextlib import suppress

from opentelemetry import trace
from opentelemetry._logs import SeverityNumber, get_logger

tracer = trace.get_tracer("shop")
scope = {"faultgate.scope": "acme"}

# This one is sent twice, as a log record and as the span's event, and must count once.
with suppress(OSError), tracer.start_as_current_span("stock", attributes=scope):
    try:
        socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    except OSError as error:
        get_logger("shop").emit(severity_number=SeverityNumber.WARN, exception=error, attributes=scope)
        raise

order: dict[str, int] = {}
with tracer.start_as_current_span("total"):
    try:
        print(order["total"])
    except KeyError as error:
        get_logger("shop").emit(severity_number=SeverityNumber.ERROR, exception=error, attributes=scope)
get_logger("shop").emit(severity_number=SeverityNumber.INFO, body="all done")
