"""Fails twice under Sentry's SDK, which SENTRY_DSN alone points at a gateway. Usage: with_sentry.py CLOSED_PORT"""

import sys
import urllib.request

import sentry_sdk

sentry_sdk.init()
sentry_sdk.set_tag("faultgate.scope", "acme")

try:
    urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/stock")
except OSError:
    sentry_sdk.capture_exception()

order: dict[str, int] = {}
print(order["total"])
