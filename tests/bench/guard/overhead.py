"""The time that a guard adds to a call that passes."""

import statistics
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import pybreaker
from faultgate_client import Client, Held

import table
from fleet import PROCESSES, start_gateway, wait_until
from harness import Servers
from provider import Answer, ProviderError
from worker import Guard

ROUNDS = 201
CALLS_IN_A_ROUND = 200


def measure(servers: Servers) -> None:
    _, guard = start_gateway(servers)
    # In a process of its own, so that the client ends before its gateway.
    with ProcessPoolExecutor(1, PROCESSES) as process:
        healthy, counting, breaker = process.submit(time_calls, guard).result()
    table.line("A guarded call adds", f"pybreaker adds {table.figure(breaker)} µs", healthy, " µs", at_most=10)
    table.line("The same while another tenant is held", "calls are counted then", counting, " µs", at_most=10)


def time_calls(guard: Guard) -> tuple[float, float, float]:
    client = guard.client()
    breaker = pybreaker.CircuitBreaker()

    def guarded() -> None:
        with client.guard("openai", scope="acme"):
            nothing()

    # A hold on another dependency shows that the feed is live.
    guarded()
    block(client, "stripe")
    healthy = added_microseconds(guarded)
    block(client, "openai")
    counting = added_microseconds(guarded)
    return healthy, counting, added_microseconds(lambda: breaker.call(nothing))


def nothing() -> None:
    pass


def block(client: Client, dependency: str) -> None:
    """Has another tenant run out of quota, and waits until the feed holds it."""

    def is_held() -> bool:
        try:
            with client.guard(dependency, scope="globex"):
                raise ProviderError(*Answer.OUT_OF_QUOTA.value)
        except (Held, ProviderError) as error:
            return isinstance(error, Held)

    if not wait_until(is_held, 20):
        sys.exit(f"FAILED: {dependency} is out of quota, and its calls are not held")


def added_microseconds(call: Callable[[], object]) -> float:
    return microseconds(call) - microseconds(lambda: nothing())


def microseconds(call: Callable[[], object]) -> float:
    rounds = timeit.repeat(call, repeat=ROUNDS, number=CALLS_IN_A_ROUND)
    return statistics.median(rounds) / CALLS_IN_A_ROUND * 1e6
