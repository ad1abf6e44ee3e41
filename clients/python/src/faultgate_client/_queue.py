"""The records that wait to be sent: in order, bounded in bytes, and with every loss counted."""

import json
from collections import OrderedDict
from dataclasses import dataclass
from enum import IntEnum

from ._messages import Json

# Roughly the memory that an entry takes besides its JSON.
ENTRY_BYTES = 400
# Half the gateway's limit. A record over that limit would get its whole batch refused.
RECORD_BYTES_MAX = 128 << 10
TEXT_LENGTH_MAX = 8 << 10
BATCH_BYTES_MAX = 256 << 10
BATCH_RECORDS_MAX = 1000


@dataclass
class Stats:
    """A client's counts. Each record that was reported is in one of the first four."""

    pending: int = 0
    """Queued or on their way."""
    stored: int = 0
    dropped: int = 0
    """Given up for lack of room, for their size, or because the gateway refused them."""
    replaced: int = 0
    """Heartbeats and quota readings that a later one replaced in the queue."""
    last_error: str | None = None
    """Why the latest publish failed or was refused. None once one succeeds."""


class Rank(IntEnum):
    """What a full queue gives up, from first to last. Only the gateway derives tiers, so this goes by plain signs."""

    WARNING = 0
    FALLBACK = 1
    FAILURE = 2
    # What may block, and all that is no failure. An outcome is thus never dropped from behind a failure that it ends.
    VITAL = 3


class Entry:
    """A record that is ready for the queue, so that no work on it is done under a lock."""

    def __init__(self, kind: str, fields: Json) -> None:
        self.encoded = encode(kind, fields)
        self.rank = _rank_of_failure(fields) if kind == "failure" else Rank.VITAL
        self.is_outcome = kind == "outcome"
        # Which heartbeat or quota it is a reading of.
        self.gauge: tuple[str, str, str] | None = None
        if kind in ("heartbeat", "quota"):
            self.gauge = (kind, fields["scope"], fields.get("component") or fields.get("name", ""))

    @property
    def size(self) -> int:
        return ENTRY_BYTES + len(self.encoded)


class Queue:
    def __init__(self, bytes_max: int) -> None:
        self.stats = Stats()
        # Records are numbered in the order of reporting.
        self.next_number = 0
        # Drops that the gateway has not been told of.
        self.untold_drops = 0
        self._bytes_max = bytes_max
        self._bytes = 0
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._by_rank: dict[Rank, OrderedDict[int, None]] = {rank: OrderedDict() for rank in Rank}
        self._gauges: dict[tuple[str, str, str], int] = {}

    @property
    def first_number(self) -> int:
        """That of the oldest record here, or else of the next to come."""
        return next(iter(self._entries), self.next_number)

    def push(self, entry: Entry | None) -> None:
        """None stands for a record that could not be encoded."""
        number = self.next_number
        self.next_number += 1
        self.stats.pending += 1
        if entry is None or len(entry.encoded) > RECORD_BYTES_MAX:
            self.count_dropped(1)
            return
        if entry.is_outcome:
            # It may end a quota or a heartbeat, so later readings must stay behind it.
            self._gauges.clear()
        if entry.gauge is not None:
            number = self._gauges.setdefault(entry.gauge, number)
        if replaced := self._entries.get(number):
            self._bytes -= replaced.size
            self.stats.pending -= 1
            self.stats.replaced += 1
        self._entries[number] = entry
        self._by_rank[entry.rank][number] = None
        self._bytes += entry.size
        while self._bytes > self._bytes_max and self._entries:
            lowest_rank = next(numbers for numbers in self._by_rank.values() if numbers)
            self._remove(next(iter(lowest_rank)))
            self.count_dropped(1)

    def take_batch(self) -> list[bytes]:
        batch: list[bytes] = []
        size = 0
        while self._entries and len(batch) < BATCH_RECORDS_MAX and size < BATCH_BYTES_MAX:
            batch.append(self._remove(self.first_number).encoded)
            size += len(batch[-1])
        return batch

    def count_stored(self, records: int) -> None:
        self.stats.pending -= records
        self.stats.stored += records

    def count_dropped(self, records: int) -> None:
        self.stats.pending -= records
        self.stats.dropped += records
        self.untold_drops += records

    def _remove(self, number: int) -> Entry:
        entry = self._entries.pop(number)
        del self._by_rank[entry.rank][number]
        self._bytes -= entry.size
        if entry.gauge is not None and self._gauges.get(entry.gauge) == number:
            del self._gauges[entry.gauge]
        return entry


def encode(kind: str, fields: Json) -> bytes:
    """A `Record` as JSON."""
    record = {kind: {name: _shortened(value) for name, value in fields.items() if value not in ("", None)}}
    text = json.dumps(record, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace")


def _shortened(value: object) -> object:
    """The root cause and the last lines of a log are at the end, so a long text loses its middle."""
    if isinstance(value, str) and len(value) > TEXT_LENGTH_MAX:
        return f"{value[: TEXT_LENGTH_MAX // 2]} … {value[-TEXT_LENGTH_MAX // 2 :]}"
    if isinstance(value, dict):
        return {str(name): _shortened(inner) for name, inner in value.items()}
    return value


def _rank_of_failure(failure: Json) -> Rank:
    if failure.get("fallback"):
        return Rank.FALLBACK
    if failure.get("warning"):
        return Rank.WARNING
    if failure.get("http_status") in (401, 402) or str(failure.get("severity")).lower().endswith("critical"):
        return Rank.VITAL
    return Rank.FAILURE
