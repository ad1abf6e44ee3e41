"""The holds that the feed has told of, and those that ended so lately that calls are still returning."""

import math
from dataclasses import dataclass
from datetime import datetime

from ._messages import Condition
from ._names import at_and_above

# After a hold, the share of calls that pass grows evenly over this many seconds.
RETURN_OVER = 10.0
PROBE_CIRCUIT_EVERY = 5.0
PROBE_BLOCK_EVERY = 30.0


@dataclass
class Hold:
    """Its times are on the client's monotonic clock."""

    condition: Condition
    # When the gateway may next be asked for a probe.
    ask_at: float
    # While calls return, each adds its share to this. One that brings it to 1 passes.
    credit: float
    # When it lapses or was ended. Infinite if that is not known.
    ends_at: float = math.inf

    @property
    def is_throttle(self) -> bool:
        return self.condition.tier != "A" and self.condition.status == "throttled"

    @property
    def probe_period(self) -> float:
        return PROBE_BLOCK_EVERY if self.condition.tier == "A" else PROBE_CIRCUIT_EVERY

    def lets_return(self, now: float) -> bool:
        """Whether this call is among those that pass, now that the hold has ended."""
        share = (now - self.ends_at) / RETURN_OVER
        if share >= 1:
            return True
        self.credit += share
        if self.credit < 1:
            return False
        self.credit -= 1
        return True


class Holds:
    def __init__(self, random: float) -> None:
        self.random = random
        self._by_id: dict[str, Hold] = {}
        # By dependency, then scope, then id.
        self._by_callee: dict[str, dict[str, dict[str, Hold]]] = {}

    def worst(self, dependency: str, scope: str, now: float) -> Hold | None:
        """Of those in force, a block, then a throttle, then a circuit. Failing these, the one that ended last."""
        by_scope = self._by_callee.get(dependency)
        if by_scope is None:
            return None
        holds = [hold for above in at_and_above(scope) if above in by_scope for hold in by_scope[above].values()]
        if not holds:
            return None
        in_force = [hold for hold in holds if now < hold.ends_at]
        if in_force:
            return max(in_force, key=lambda hold: (hold.condition.tier == "A", hold.is_throttle, hold.ends_at))
        return max(holds, key=lambda hold: hold.ends_at)

    def put(self, condition: Condition, gateway_time: datetime, now: float) -> None:
        """Takes in a condition that holds calls, as it was at `gateway_time`."""
        hold = self._by_id.get(condition.id)
        if hold is None:
            hold = Hold(condition, ask_at=now, credit=self.random)
            age = (gateway_time - (condition.first_seen or gateway_time)).total_seconds()
            hold.ask_at += hold.probe_period - max(age, 0)
        # A folded condition's scope can widen, so it is filed anew.
        self.drop(condition.id)
        hold.condition = condition
        hold.ends_at = now + (condition.reset_at - gateway_time).total_seconds() if condition.reset_at else math.inf
        self._by_id[condition.id] = hold
        self._by_callee.setdefault(condition.dependency, {}).setdefault(condition.scope, {})[condition.id] = hold

    def end(self, condition_id: str, now: float) -> None:
        """Lets calls return gradually."""
        if hold := self._by_id.get(condition_id):
            hold.ends_at = min(hold.ends_at, now)

    def drop(self, condition_id: str) -> None:
        """Lets calls return at once."""
        hold = self._by_id.pop(condition_id, None)
        if hold is None:
            return
        by_scope = self._by_callee[hold.condition.dependency]
        del by_scope[hold.condition.scope][condition_id]
        if not by_scope[hold.condition.scope]:
            del by_scope[hold.condition.scope]
        if not by_scope:
            del self._by_callee[hold.condition.dependency]

    def drop_finished(self, now: float) -> None:
        finished = [hold for hold in self._by_id.values() if now >= hold.ends_at + RETURN_OVER]
        for hold in finished:
            self.drop(hold.condition.id)
