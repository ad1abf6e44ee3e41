"""Has Alertmanager and the standardwebhooks package judge the outputs, across a kill -9 of the lane's owner.

It also runs the manual's route, which must give one notification for each incident.

Usage: outputs.py FAULTGATE NATS_SERVER ALERTMANAGER. `make interop` does that.
"""

import base64
import itertools
import json
import os
import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from harness import HERE, Process, Servers, call, check, expect, run

MANUAL = HERE.parent.parent / "docs" / "outputs.md"
EACH_ALERT_ALONE = 'route: {receiver: pager, group_by: ["..."], group_wait: 0s, group_interval: 1s}'
# In place of the defaults, which are 30 s and 5 min. These lines go on with the manual's route.
SHORT_WAITS = "  group_wait: 3s\n  group_interval: 3s"
# Alertmanager notifies the same server, so that a resolution is seen and not inferred from an absence.
ALERTMANAGER_CONFIG = """
{route}
receivers:
  - name: pager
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
INCIDENTS_CONFIG = """
rules.notify_after = "500ms"
alertmanager.url = "{alertmanager}"
"""


class Receiver(ThreadingHTTPServer):
    """Keeps the gateway's messages and Alertmanager's notifications."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.messages: list[tuple[bytes, dict[str, str]]] = []
        self.notifications: list[Any] = []

    def notified(self, scope: str, status: str) -> list[Any]:
        alerts = [alert for notification in self.notifications[:] for alert in notification["alerts"]]
        return [alert for alert in alerts if (alert["labels"]["scope"], alert["status"]) == (scope, status)]

    def pages(self) -> list[tuple[str, str, int]]:
        """Each notification's status, the id of the one incident that its alerts share, and their number."""
        return sorted(
            (one["status"], one["commonAnnotations"].get("incident_id", "several"), len(one["alerts"]))
            for one in self.notifications[:]
        )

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
            self.server.notifications.append(json.loads(body))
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


def start_alertmanager(servers: Servers, program: str, route: str) -> tuple[str, Receiver]:
    """The URL of a new Alertmanager, and the receiver that it notifies."""
    receiver = servers.enter_context(Receiver())
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    servers.callback(receiver.shutdown)

    config = servers.write("alertmanager.yml", ALERTMANAGER_CONFIG.format(route=route, url=receiver.url))
    flags = ["--web.listen-address=127.0.0.1:0", "--cluster.listen-address=", f"--storage.path={servers.folder}"]
    server = servers.start(program, f"--config.file={config}", *flags)
    return "http://" + server.wait_for(r'"Listening on" address=(\S+)')[1], receiver


def outlive_a_kill(servers: Servers, alertmanager_program: str) -> None:
    alertmanager, receiver = start_alertmanager(servers, alertmanager_program, EACH_ALERT_ALONE)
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


def notify_once_an_incident(servers: Servers, alertmanager_program: str) -> None:
    [route] = re.findall(r"```yaml\n(route:\n.*?)```", MANUAL.read_text(), re.DOTALL)
    alertmanager, receiver = start_alertmanager(servers, alertmanager_program, route + SHORT_WAITS)
    config = servers.write("faultgate.toml", INCIDENTS_CONFIG.format(alertmanager=alertmanager))
    gateway, api = servers.serve(env={"FAULTGATE_CONFIG": config})
    gateway.wait_for("now owns the lane")

    services = [f"service-{number}" for number in range(40)]
    database = {"dependency": "orders-db:5432", "environment": "production"}
    # A retry that is due in ten minutes makes an outage last.
    retrying = {"correlation_id": "job", "retry": {"attempt": 1, "max_attempts": 5, "after": "600s"}}
    codes = itertools.cycle(["CONNECTION_REFUSED", "UPSTREAM_TIMEOUT"])
    outages = [{"service": service, "code": next(codes), **database, **retrying} for service in services]
    others = [
        {"service": "billing", "code": "QUOTA_EXHAUSTED", **database},
        *({"service": "chat", "code": "QUOTA_EXHAUSTED", "scope": scope} for scope in ("acme", "beta", "zeta")),
        *({"service": service, "code": "QUOTA_EXHAUSTED", "dependency": "localhost:6379"} for service in ("a", "b")),
    ]
    call(f"http://{api}/v1/records", outages + others)

    expect("the manual's route notifies", lambda: len(receiver.notifications) >= 5)
    listed: Any = call(f"http://{api}/v1/incidents")
    sizes = {incident["id"]: incident["standing"] for incident in listed["incidents"]}
    check("the gateway has five incidents", sorted(sizes.values()), [1, 1, 1, 3, len(services)])
    pages = sorted(("firing", incident, size) for incident, size in sizes.items())
    check("each has one notification, with all its alerts", receiver.pages(), pages)

    call(f"http://{api}/v1/records", [{"outcome": {"kind": "recovered", "service": service}} for service in services])
    expect("the route tells of the recovery", lambda: len(receiver.notifications) > len(pages))
    outage = max(sizes, key=lambda incident: sizes[incident])
    check("the outage alone resolves, and once", receiver.pages(), [*pages, ("resolved", outage, len(services))])


def main(faultgate: str, nats_server: str, alertmanager_program: str) -> None:
    for test in (outlive_a_kill, notify_once_an_incident):
        with Servers(faultgate, nats_server) as servers:
            test(servers, alertmanager_program)


if __name__ == "__main__":
    run(main, __doc__)
