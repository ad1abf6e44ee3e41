"""A mock provider on loopback, and the call that is made to it."""

import threading
import time
from contextlib import suppress
from enum import Enum
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


class Answer(Enum):
    WORKING = (200, "Hello")
    DOWN = (503, "Service Unavailable")
    OUT_OF_QUOTA = (429, "insufficient_quota: the key has used up its credit")


class Provider(ThreadingHTTPServer):
    """Gives every call the same answer, which the benchmark sets."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = Answer.WORKING
        # When each call came that did not get `WORKING`.
        self.failed_at: list[float] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Provider

    def handle(self) -> None:
        # A worker may be killed in the middle of a call.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        answer = self.server.answer
        if answer is not Answer.WORKING:
            self.server.failed_at.append(time.monotonic())
        status, text = answer.value
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


class ProviderError(Exception):
    """An answer other than 200, with its status where SDKs put it."""

    def __init__(self, status_code: int, text: str) -> None:
        super().__init__(text)
        self.status_code = status_code


def ask(connection: HTTPConnection) -> None:
    try:
        connection.request("GET", "/")
        response = connection.getresponse()
        text = response.read().decode()
    except OSError:
        connection.close()
        raise
    if response.status != 200:
        raise ProviderError(response.status, text)
