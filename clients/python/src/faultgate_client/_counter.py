"""Which dependencies are being counted, and their counts since the last were sent."""

from dataclasses import dataclass, field

from ._call_result import CallResult
from ._messages import Json
from ._names import at_and_above

# Calls are counted for this many seconds after a failure.
LATELY = 30.0
# When this many have failed, the one that failed longest ago is forgotten.
DEPENDENCIES_MAX = 100
# For each dependency. Further scopes are counted only while it has lately failed.
FAILING_SCOPES_MAX = 100
# In one message. Calls in further scopes go uncounted.
RECORDS_MAX = 200
# For a dependency's name and a scope together. Calls with longer names go uncounted.
NAMES_LENGTH_MAX = 1024


@dataclass
class Watch:
    """A dependency that has failed."""

    # The failure that started the counting. A call that began earlier says nothing of the time since.
    since: float
    until: float
    # The scopes that have had no success since their failure. The next one counts however late it comes, or a job
    # that calls once an hour could never end its condition.
    failing_scopes: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Call:
    """A call that a guard has let pass."""

    dependency: str
    scope: str
    began: float
    # The condition for which it was granted as a probe, or empty.
    probe_for: str = ""


@dataclass
class Counts:
    ok: int = 0
    failed: int = 0


class CallCounter:
    def __init__(self) -> None:
        self._watches: dict[str, Watch] = {}
        # By dependency, scope and the condition that was probed.
        self._counts: dict[tuple[str, str, str], Counts] = {}

    def count_success(self, call: Call, now: float, wanted: bool) -> bool:
        """`wanted` says that something stands on the dependency. Returns whether the call was counted."""
        watch = self._watches.get(call.dependency)
        if watch is not None:
            if call.began < watch.since:
                return False
            if watch.failing_scopes and not watch.failing_scopes.isdisjoint(scopes := at_and_above(call.scope)):
                watch.failing_scopes.difference_update(scopes)
                watch.until = now + LATELY
            wanted = wanted or now < watch.until
        if not wanted and not call.probe_for:
            return False
        self._counts_of(call).ok += 1
        return True

    def count_failure(self, call: Call, result: CallResult, now: float) -> bool:
        """Returns whether the call was counted."""
        if result is CallResult.BAD_REQUEST or len(call.dependency) + len(call.scope) > NAMES_LENGTH_MAX:
            return False
        self._watch(call, now)
        if result is CallResult.UNAVAILABLE:
            self._counts_of(call).failed += 1
            return True
        # These came before the failure but would arrive after it, and pass for its end.
        if earlier := self._counts.get((call.dependency, call.scope, "")):
            earlier.ok = 0
        return False

    def take_records(self) -> list[Json]:
        taken = self._counts
        self._counts = {}
        return [
            {"dependency": dependency, "scope": scope, "condition_id": probed, "ok": counts.ok, "failed": counts.failed}
            for (dependency, scope, probed), counts in taken.items()
            if counts.ok or counts.failed
        ]

    def _watch(self, call: Call, now: float) -> None:
        watch = self._watches.get(call.dependency)
        if watch is None:
            if len(self._watches) >= DEPENDENCIES_MAX:
                del self._watches[min(self._watches, key=lambda name: self._watches[name].until)]
            watch = self._watches[call.dependency] = Watch(since=now, until=now)
        elif now >= watch.until:
            watch.since = now
        watch.until = now + LATELY
        if len(watch.failing_scopes) < FAILING_SCOPES_MAX:
            watch.failing_scopes.add(call.scope)

    def _counts_of(self, call: Call) -> Counts:
        """Where there is no room, the counts that it returns are not kept."""
        key = (call.dependency, call.scope, call.probe_for)
        counts = self._counts.get(key)
        if counts is None:
            counts = Counts()
            has_room = len(self._counts) < RECORDS_MAX or call.probe_for
            if has_room and len(call.dependency) + len(call.scope) <= NAMES_LENGTH_MAX:
                self._counts[key] = counts
        return counts
