"""Has Alertmanager and the standardwebhooks package judge the outputs, across a kill -9 of the lane's owner.

Usage: outputs.py FAULTGATE NATS_SERVER ALERTMANAGER. `make interop` does that.
"""

import base64
import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from harness import Process, Servers, call, check, expect, run

# Alertmanager notifies the same server, so that a resolution is seen and not inferred from an absence.
ALERTMANAGER_CONFIG = """
route: {{receiver: test, group_by: ["..."], group_wait: 0s, group_interval: 1s}}
receivers:
  - name: test
    webhook_configs: [{{url: "{url}/alerts", send_resolved: true}}]
"""
# An alert lasts ten minutes, so none resolves here by running out.
GATEWAY_CONFIG = """
[alertmanager]
url = "{alertmanager}"

[[webhooks]]
name = "pager"
url = "{url}/hook"
secret_file = "{secret_file}"
"""


class Receiver(ThreadingHTTPServer):
    """Keeps the gateway's messages and Alertmanager's notifications."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.messages: list[tuple[bytes, dict[str, str]]] = []
        self.alerts: list[Any] = []

    def notified(self, scope: str, status: str) -> list[Any]:
        return [alert for alert in self.alerts if (alert["labels"]["scope"], alert["status"]) == (scope, status)]

    def notices(self, secret: str) -> list[tuple[str, str]]:
        """The kind and scope of each notice, as a receiver sees them that verifies and drops repeated ids."""
        by_id = {headers["webhook-id"]: Webhook(secret).verify(body, headers) for body, headers in self.messages[:]}
        notices = [notice for message in by_id.values() for notice in message["data"].get("notices", [])]
        return [(notice["kind"].removeprefix("NOTICE_KIND_"), notice["condition"]["scope"]) for notice in notices]


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/alerts":
            self.server.alerts.extend(json.loads(body)["alerts"])
        else:
            self.server.messages.append((body, dict(self.headers)))
        self.send_response_only(204)
        self.end_headers()


def verifies(secret: str, body: bytes, headers: dict[str, str]) -> bool:
    try:
        Webhook(secret).verify(body, headers)
    except WebhookVerificationError:
        return False
    return True


def main(faultgate: str, nats_server: str, alertmanager_program: str) -> None:
    with Servers(faultgate, nats_server) as servers:
        receiver = servers.enter_context(Receiver())
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        servers.callback(receiver.shutdown)

        routes = servers.write("alertmanager.yml", ALERTMANAGER_CONFIG.format(url=receiver.url))
        flags = ["--web.listen-address=127.0.0.1:0", "--cluster.listen-address=", f"--storage.path={servers.folder}"]
        server = servers.start(alertmanager_program, f"--config.file={routes}", *flags)
        alertmanager = "http://" + server.wait_for(r'"Listening on" address=(\S+)')[1]

        old, new, other = ("whsec_" + base64.b64encode(os.urandom(32)).decode() for _ in range(3))
        secret_file = servers.write("secret", f"{old}\n{new}\n")
        settings = GATEWAY_CONFIG.format(alertmanager=alertmanager, url=receiver.url, secret_file=secret_file)
        config = servers.write("faultgate.toml", settings)

        def serve() -> tuple[Process, str]:
            gateway, api = servers.serve(env={"FAULTGATE_CONFIG": config})
            return gateway, f"http://{api}/v1/records?service=chat"

        def firing() -> list[str]:
            alerts: Any = call(f"{alertmanager}/api/v2/alerts")
            return sorted(alert["labels"]["scope"] for alert in alerts)

        owner, first = serve()
        expect("the webhook starts with a snapshot", lambda: receiver.messages)
        successor, second = serve()
        for scope in ("acme", "beta"):
            call(first, {"code": "QUOTA_EXHAUSTED", "scope": scope, "message": 'Kontingent erschöpft: "<b>" {{ 枠 }}'})
        expect("Alertmanager shows both alerts", lambda: firing() == ["acme", "beta"])
        [fired] = expect("Alertmanager routes the alert", lambda: receiver.notified("acme", "firing"))
        check("its text is intact", fired["annotations"]["description"], 'Kontingent erschöpft: "<b>" {{ 枠 }}')

        owner.stop(signal.SIGKILL)
        successor.wait_for("now owns the lane")
        check("both outlive a kill -9 of the owner", firing(), ["acme", "beta"])
        call(second, {"outcome": {"kind": "recovered", "scope": "acme"}})
        [resolved] = expect("Alertmanager routes the resolution", lambda: receiver.notified("acme", "resolved"))
        check("it is of the same alert", resolved["fingerprint"], fired["fingerprint"])
        check("it has the reason", resolved["annotations"]["end_reason"], "recovered")
        check("the other alert still fires", (firing(), receiver.notified("beta", "resolved")), (["beta"], []))
        check("the failover paged nobody again", len(receiver.notified("acme", "firing")), 1)

        expect("the webhook gets the end", lambda: ("ENDED", "acme") in receiver.notices(old))
        story = [("OPENED", "acme"), ("OPENED", "beta"), ("ENDED", "acme")]
        check("standardwebhooks verifies all with either secret", [*map(receiver.notices, (old, new))], [story] * 2)
        body, headers = receiver.messages[-1]
        forgeries = [verifies(other, body, headers), verifies(old, body.replace(b"acme", b"beta"), headers)]
        check("it refuses another secret and a changed body", forgeries, [False, False])


if __name__ == "__main__":
    run(main, __doc__)
