"""What must not stop a guarded fleet, and what must not stop it for good."""

import signal
import sys
import time

import table
from fleet import TENANTS, Fleet, start_gateway, wait_until
from harness import Process, Servers
from outage import WORKERS
from provider import Answer

# Past the 20 s after which a guard without a feed turns to its own breaker.
KILLED_SECONDS = 25
# Past the 10 s over which the gateway judges calls, and its wait for the healthy workers.
CUT_OFF_SECONDS = 20
# A block is first probed when it is 30 s old.
IDLE_SECONDS = 31


def kill_gateway(servers: Servers) -> None:
    gateway, guard = start_gateway(servers)
    with Fleet(guard, WORKERS) as fleet:
        kill("The gateway", gateway, fleet)


def kill_nats(servers: Servers) -> None:
    _, guard = start_gateway(servers)
    with Fleet(guard, WORKERS) as fleet:
        kill("NATS", servers.broker, fleet)


def kill(name: str, server: Process, fleet: Fleet) -> None:
    killed = time.monotonic()
    server.stop(signal.SIGKILL)
    time.sleep(KILLED_SECONDS)
    calls = fleet.since(killed)
    if len({call.worker for call in fleet.since(time.monotonic() - 2)}) < fleet.size:
        sys.exit(f"FAILED: {name} was killed, and a worker has stopped calling")
    slowest = table.figure(max(call.seconds for call in calls) * 1000)
    measured = f"of {len(calls):,} in {KILLED_SECONDS} s; the slowest took {slowest} ms"
    table.line(f"{name} is killed: calls failed or held", measured, sum(not call.worked for call in calls), at_most=0)


def kill_nats_during_hold(servers: Servers) -> None:
    _, guard = start_gateway(servers)
    with Fleet(guard, WORKERS) as fleet:
        hold(fleet, Answer.DOWN)
        killed = time.monotonic()
        servers.broker.stop(signal.SIGKILL)
        fleet.provider.answer = Answer.WORKING
        seconds = fleet.seconds_to_full_traffic(killed)
        table.line("NATS is killed during a hold: to full traffic", "the provider is back at once", seconds, " s", 30)


def hold(fleet: Fleet, answer: Answer) -> None:
    """Has the provider give this answer, and waits until every worker holds."""
    start = time.monotonic()
    fleet.provider.answer = answer
    if not wait_until(lambda: len(fleet.first_held(start)) == fleet.size, 20):
        sys.exit(f"FAILED: the provider is {answer.name}, and {len(fleet.first_held(start))} of {fleet.size} hold")


def cut_off_one_of_many(servers: Servers) -> None:
    cut_off_one(servers, f"One worker of {WORKERS} is cut off", WORKERS, ["acme"], ["acme"])


def cut_off_one_of_two(servers: Servers) -> None:
    cut_off_one(servers, "One worker of 2 is cut off", 2, ["acme"], ["acme"])


def cut_off_one_among_tenants(servers: Servers) -> None:
    """The healthy worker seldom calls for the very tenant for which the other is failing."""
    with_retries = [tenant for tenant in reversed(TENANTS) for _attempt in range(5)]
    cut_off_one(servers, "One worker of 2 is cut off, among 20 tenants", 2, TENANTS, with_retries)


def cut_off_one(servers: Servers, work: str, size: int, others_tenants: list[str], its_tenants: list[str]) -> None:
    _, guard = start_gateway(servers)
    with Fleet(guard, size - 1, others_tenants) as fleet:
        start = time.monotonic()
        cut_off = fleet.add_cut_off_worker(its_tenants)
        time.sleep(CUT_OFF_SECONDS)
        calls = fleet.since(start)
    failed = sum(not call.worked and not call.held_with for call in calls if call.worker == cut_off)
    if failed < 5:
        sys.exit(f"FAILED: the worker that is cut off had {failed} failed calls, too few to open any circuit")
    others = [call for call in calls if call.worker != cut_off]
    stopped = sum(not call.worked for call in others)
    measured = f"of {len(others):,}, while {failed} of its own failed"
    table.line(f"{work}: others' calls held", measured, stopped, at_most=0)


def top_up(servers: Servers) -> None:
    _, guard = start_gateway(servers)
    with Fleet(guard, len(TENANTS)) as fleet:
        hold(fleet, Answer.OUT_OF_QUOTA)
        fleet.paused.value = True
        time.sleep(IDLE_SECONDS)

        fleet.provider.answer = Answer.WORKING
        topped_up = time.monotonic()
        fleet.paused.value = False
        seconds = fleet.seconds_to_full_traffic(topped_up)
        next_calls = {call.worker: call for call in reversed(fleet.since(topped_up))}
        still_held = fleet.size - sum(call.worked for call in next_calls.values())
        table.line(
            "A shared key is topped up: tenants whose next call is held", f"of {fleet.size}", still_held, at_most=0
        )
        table.line("The same: to full traffic", "", seconds, " s", at_most=20)


def many_on_one_token(servers: Servers) -> None:
    _, guard = start_gateway(servers)
    with Fleet(guard, 101) as fleet:
        start = time.monotonic()
        fleet.provider.answer = Answer.OUT_OF_QUOTA
        wait_until(lambda: len(fleet.first_held(start)) == fleet.size, 15)
        # A worker's own breaker never gives this code, so the worker has it from the feed.
        guarded = sum(call.held_with == "QUOTA_EXHAUSTED" for call in fleet.first_held(start).values())
        table.line("101 workers on one token: those that miss a hold", "of 101", fleet.size - guarded, at_most=0)
