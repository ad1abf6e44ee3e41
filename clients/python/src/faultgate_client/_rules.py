"""The guard's rules, with no clock, lock or network of their own. clients/scenarios holds them as cases."""

import math
from dataclasses import dataclass
from datetime import datetime, timezone

from ._breaker import Breakers
from ._call_result import CallResult
from ._counter import Call, CallCounter
from ._holds import RETURN_OVER, Hold, Holds
from ._messages import Json, read_duration, read_time
from ._view import View

# After this many seconds without a live feed, holds are ignored and the client's own breakers rule.
FAIL_OPEN_AFTER = 20.0


@dataclass(slots=True)
class Stop:
    """Why a call may not pass."""

    code: str
    until: float | None
    # None if one of the client's own breakers is open.
    hold: Hold | None = None
    # The caller is to ask the gateway for the probe, and to give its answer to `Rules.probe_answered`.
    ask_for_probe: bool = False


class Rules:
    """Times are in seconds on a monotonic clock. `random` is from 0 to 1, and spreads a fleet's return."""

    def __init__(self, *, has_environment: bool, observe: bool, random: float) -> None:
        self._has_environment = has_environment
        self._observe = observe
        self._view = View()
        self._holds = Holds(random)
        self._breakers = Breakers()
        self._counter = CallCounter()
        self._live_until = -math.inf
        # The dependencies on which something stands.
        self._troubled: set[str] = set()

    def start(self, now: float) -> None:
        """The feed has been asked for, and is given the usual time to come."""
        self._live_until = now + FAIL_OPEN_AFTER

    def check(self, call: Call) -> Stop | None:
        """None lets the call pass."""
        now = call.began
        if self._observe:
            return None
        if now >= self._live_until:
            until = self._breakers.holds_until(call)
            return None if until is None else Stop("CIRCUIT_OPEN", until)

        hold = self._holds.worst(self._gateway_name(call), call.scope, now)
        if hold is None:
            return None
        if now >= hold.ends_at:
            return None if hold.lets_return(now) else Stop(hold.condition.code, hold.ends_at + RETURN_OVER, hold)
        ask = not hold.is_throttle and now >= hold.ask_at
        if ask:
            # This keeps other calls from asking meanwhile, and stays if the gateway does not answer.
            hold.ask_at = now + hold.probe_period
        return Stop(hold.condition.code, None if hold.ends_at == math.inf else hold.ends_at, hold, ask)

    def probe_answered(self, call: Call, hold: Hold, answer: Json, now: float) -> bool:
        """Takes in a `ProbeResponse`, and returns whether the call may pass after all."""
        if "retryAfter" in answer:
            hold.ask_at = now + read_duration(answer["retryAfter"])
        if answer.get("granted"):
            call.probe_for = hold.condition.id
        return bool(call.probe_for)

    def finish(self, call: Call, result: CallResult, now: float) -> bool:
        """Takes in what became of a call, and returns whether that left a count to send."""
        if now >= self._live_until:
            self._breakers.count(call, result, now)
        if result is not CallResult.WORKED:
            return self._counter.count_failure(call, result, now)
        wanted = now < self._live_until and self._gateway_name(call) in self._troubled
        return self._counter.count_success(call, now, wanted)

    def take_counts(self) -> list[Json]:
        return self._counter.take_records()

    def feed(self, event: Json, now: float) -> None:
        """Takes in a `SubscribeResponse`."""
        changed = self._view.apply(event)
        gateway_time = read_time(event.get("time")) or datetime.now(timezone.utc)
        for condition_id in changed:
            self._refresh_hold(condition_id, gateway_time, now)
        if changed:
            conditions = self._view.conditions.values()
            self._troubled = {it.dependency for it in conditions if bool(it.environment) == self._has_environment}
        self._holds.drop_finished(now)

        if not (self._view.lane_is_stale and ("heartbeat" in event or "update" in event)):
            self._live_until = now + FAIL_OPEN_AFTER
            self._breakers.clear()

    def disconnected(self) -> None:
        self._view.disconnected()

    def after_fork(self, random: float) -> None:
        self._counter.take_records()
        self._holds.random = random

    def _refresh_hold(self, condition_id: str, gateway_time: datetime, now: float) -> None:
        condition = self._view.conditions.get(condition_id)
        if condition and condition.hold and bool(condition.environment) == self._has_environment:
            self._holds.put(condition, gateway_time, now)
        elif now < self._live_until:
            self._holds.end(condition_id, now)
        else:
            # Calls have been passing for want of a feed, so there is nothing to return from.
            self._holds.drop(condition_id)

    def _gateway_name(self, call: Call) -> str:
        return self._view.dependency_names.get(call.dependency, call.dependency)
