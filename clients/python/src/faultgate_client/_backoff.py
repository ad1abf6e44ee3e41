"""Waits between tries."""

import random
from collections.abc import Iterator

# Not the module's own generator: an application may seed that alike in every process.
jitter = random.SystemRandom()


def waits(first: float, longest: float) -> Iterator[float]:
    """They double from `first` to `longest` seconds, and jitter adds up to as much again."""
    wait = min(first, longest)
    while True:
        yield wait * (1 + jitter.random())
        wait = min(2 * wait, longest)


def waits_for_gateway() -> Iterator[float]:
    return waits(0.1, 2.0)
