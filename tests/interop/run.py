"""Runs the Python and Node examples, and the manual's curl and grpcurl lines, against the binary.

Usage: run.py FAULTGATE NATS_SERVER, with node, curl and grpcurl on PATH. `make interop` does that.
"""

import re
import signal
import sys

from harness import HERE, Process, Servers, run

MANUAL = HERE.parent.parent / "docs" / "clients.md"
TOKEN = "a-token-for-the-examples"


def example(language: str, role: str, *arguments: str) -> Process:
    program, suffix = {"python": (sys.executable, "py"), "node": ("node", "js")}[language]
    return Process(program, str(HERE / language / f"{role}.{suffix}"), *arguments, env={"FAULTGATE_TOKEN": TOKEN})


def produce(language: str, service: str, target: str) -> None:
    with example(language, "producer", service, target) as producer:
        producer.end()


def expect_story(subscribers: list[Process], service: str) -> None:
    """The next two notices are the service's one failure and its end, with no snapshot or gap before them."""
    for subscriber in subscribers:
        for kind, count, standing in [("OPENED", 1, 1), ("ENDED", 0, 0)]:
            expected = f"NOTICE_KIND_{kind} {service} UPSTREAM_TIMEOUT TIER_B count={count} standing={standing}"
            if subscriber.wait_for("^(NOTICE|snapshot|gap)").string != expected:
                raise subscriber.failure(f"expected {expected!r}")
    print(f"ok {service}, as both subscribers saw it")


def run_manual(address: str) -> None:
    """Runs each shell block that ends in `# prints: TEXT`, or `# streams: TEXT` if it never exits."""
    section = MANUAL.read_text().partition("## curl and grpcurl")[2]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    if not blocks:
        sys.exit(f"FAILED: {MANUAL} has no curl or grpcurl lines")
    for block in blocks:
        promise = re.search(r"^# (prints|streams): (.+)\n\Z", block, re.MULTILINE)
        if not promise:
            sys.exit(f"FAILED: this block does not say what it prints:\n{block}")
        with Process("sh", "-ec", block, env={"GATEWAY": address}) as shell:
            shell.wait_for(re.escape(promise[2]))
            if promise[1] == "prints":
                shell.end()
        print(f"ok {block.split()[0]} {promise[1]} {promise[2]}")


def main(faultgate: str, nats_server: str) -> None:
    with Servers(faultgate, nats_server) as servers:
        tokens = servers.write("tokens.toml", f'[[tokens]]\ntoken = "{TOKEN}"\ncan = ["publish", "subscribe"]\n')
        gateway, address = servers.serve(env={"FAULTGATE_AUTH_TOKENS_FILE": tokens})
        subscribers = [
            servers.enter_context(example(language, "subscriber", address)) for language in ("python", "node")
        ]
        for subscriber in subscribers:
            subscriber.wait_for("^snapshot standing=0")
        for language in ("python", "node"):
            for way, target in (("nats", servers.nats), ("grpc", address)):
                produce(language, f"{language}-{way}", target)
                expect_story(subscribers, f"{language}-{way}")

        gateway.stop(signal.SIGTERM)
        produce("python", "while-the-gateway-was-down", servers.nats)
        # Without tokens from here on, as the manual's lines expect.
        servers.serve(address)
        expect_story(subscribers, "while-the-gateway-was-down")

        run_manual(address)


if __name__ == "__main__":
    run(main, __doc__)
