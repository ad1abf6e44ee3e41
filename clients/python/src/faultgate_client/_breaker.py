"""The plain breaker that a client uses while it has no live feed."""

from dataclasses import dataclass

from ._call_result import CallResult
from ._counter import Call

FAILURES_TO_OPEN = 5
TRY_EVERY = 5.0
# When this many dependencies and scopes are failing, the one that began to fail first is forgotten.
BREAKERS_MAX = 1000


@dataclass
class Breaker:
    failures_in_a_row: int = 0
    next_try: float = 0.0


class Breakers:
    """One for each dependency and scope whose latest call failed."""

    def __init__(self) -> None:
        self._failing: dict[tuple[str, str], Breaker] = {}

    def holds_until(self, call: Call) -> float | None:
        """None lets the call pass, perhaps as the one try of its period."""
        breaker = self._failing.get((call.dependency, call.scope))
        if breaker is None or breaker.failures_in_a_row < FAILURES_TO_OPEN:
            return None
        if call.began < breaker.next_try:
            return breaker.next_try
        breaker.next_try = call.began + TRY_EVERY
        return None

    def count(self, call: Call, result: CallResult, now: float) -> None:
        key = (call.dependency, call.scope)
        if result is CallResult.WORKED:
            self._failing.pop(key, None)
        elif result is CallResult.UNAVAILABLE:
            breaker = self._failing.setdefault(key, Breaker())
            breaker.failures_in_a_row += 1
            if breaker.failures_in_a_row == FAILURES_TO_OPEN:
                breaker.next_try = now + TRY_EVERY
            if len(self._failing) > BREAKERS_MAX:
                del self._failing[next(iter(self._failing))]

    def clear(self) -> None:
        self._failing.clear()
