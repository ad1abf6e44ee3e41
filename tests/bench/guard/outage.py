"""The provider is down for a minute, for fleets that differ only in their breaker."""

import math
import time
from contextlib import ExitStack
from itertools import pairwise

import table
from fleet import Fleet, start_gateway
from harness import Servers
from provider import Answer
from worker import NoBreaker, PyBreaker

WORKERS = 50
OUTAGE_SECONDS = 60


def compare(servers: Servers) -> None:
    _, guard = start_gateway(servers)
    with ExitStack() as running:
        others = {
            "No breaker": running.enter_context(Fleet(NoBreaker(), WORKERS)),
            "pybreaker, by default 60 s": running.enter_context(Fleet(PyBreaker(reset_timeout=60), WORKERS)),
            "pybreaker, set to 5 s": running.enter_context(Fleet(PyBreaker(reset_timeout=5), WORKERS)),
        }
        guarded = running.enter_context(Fleet(guard, WORKERS))
        fleets = [*others.values(), guarded]

        went_down = answer_all(fleets, Answer.DOWN)
        time.sleep(OUTAGE_SECONDS)
        came_back = answer_all(fleets, Answer.WORKING)

        for name, fleet in others.items():
            report_outage(name, fleet, went_down, came_back, back_within=None)
        report_outage("Guard", guarded, went_down, came_back, back_within=20)
        report_hold(guarded, went_down, came_back)


def answer_all(fleets: list[Fleet], answer: Answer) -> float:
    now = time.monotonic()
    for fleet in fleets:
        fleet.provider.answer = answer
    return now


def report_outage(name: str, fleet: Fleet, went_down: float, came_back: float, back_within: int | None) -> None:
    seconds = fleet.seconds_to_full_traffic(came_back)
    wanted = sum(call.began < came_back for call in fleet.since(went_down))
    table.line(f"{name}: calls that reached the dead provider", f"of {wanted:,}", len(fleet.provider.failed_at))
    held = sum(not call.worked for call in fleet.since(came_back))
    table.line(f"{name}: from its return to full traffic", f"{held:,} calls held meanwhile", seconds, " s", back_within)


def report_hold(fleet: Fleet, went_down: float, came_back: float) -> None:
    first_held = [call.began for call in fleet.first_held(went_down).values()]
    all_held = max(first_held) if len(first_held) == fleet.size else math.inf
    table.line("Guard: until every worker holds", f"{len(first_held)} workers", all_held - went_down, " s", at_most=5)
    if all_held > came_back:
        return

    probes = [moment for moment in fleet.provider.failed_at if moment > all_held]
    seconds = table.figure(came_back - all_held)
    table.line("Guard: calls after that", f"in {seconds} s", len(probes), at_most=OUTAGE_SECONDS // 5)
    longest = max((later - earlier for earlier, later in pairwise([*probes, came_back])), default=math.inf)
    table.line("Guard: longest time between those calls", "", longest, " s", at_most=6)
