"""A Flask service that counts visits in Redis, and knows nothing of telemetry. Usage: shop.py REDIS_PORT"""

import sys

from flask import Flask
from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from werkzeug.serving import make_server

app = Flask("shop")
cache = Redis("localhost", int(sys.argv[1]), retry=Retry(NoBackoff(), 0))


@app.get("/")
def visit() -> str:
    return str(cache.incr("visits"))


server = make_server("127.0.0.1", 0, app)
print(f"listening on {server.port}", flush=True)
server.serve_forever()
