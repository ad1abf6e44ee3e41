//! The records that wait to be sent: in order, bounded in bytes, and with every loss counted.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use faultgate_proto::v1::{Record, RecordBatch, record::Kind};
use prost::Message;

use crate::{failure::RECORD_BYTES_MAX, rank::Rank};

/// Roughly the memory that the queue's maps take for each entry.
const ENTRY_BYTES: usize = 128;
const BATCH_BYTES_MAX: usize = 256 << 10;
const BATCH_RECORDS_MAX: usize = 1000;

/// A reporter's counts. Each record reported is in one of the first four counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Queued or on their way.
    pub pending: u64,
    /// Acknowledged by the input stream.
    pub stored: u64,
    /// Given up for lack of room, for their size, or because the gateway refused them.
    pub dropped: u64,
    /// Heartbeats and quota readings that a later one replaced in the queue.
    pub replaced: u64,
    /// Why the latest publish failed. `None` once one succeeds.
    pub last_error: Option<String>,
    /// Why the guard's feed broke or was refused, until it is back.
    pub feed_error: Option<String>,
}

/// Which heartbeat or quota a record is a reading of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Gauge {
    Heartbeat { scope: String, component: String },
    Quota { scope: String, name: String },
}

/// A record ready for the queue, so that no work on it is done under the lock.
#[derive(Debug)]
pub(crate) struct Entry {
    /// A batch of this one record. Joined end to end, batches are a batch.
    encoded: Vec<u8>,
    rank: Rank,
    gauge: Option<Box<Gauge>>,
    /// It may end a quota or a heartbeat, so later readings must stay behind it.
    barrier: bool,
}

impl Entry {
    pub(crate) fn new(kind: Kind) -> Self {
        let gauge = match &kind {
            Kind::Heartbeat(it) => Some(Gauge::Heartbeat {
                scope: it.scope.clone(),
                component: it.component.clone(),
            }),
            Kind::Quota(it) => Some(Gauge::Quota {
                scope: it.scope.clone(),
                name: it.name.clone(),
            }),
            _ => None,
        };
        let barrier = matches!(&kind, Kind::Outcome(outcome) if outcome.correlation_ids.is_empty());
        Self {
            rank: Rank::of(&kind),
            gauge: gauge.map(Box::new),
            barrier,
            encoded: encode(kind),
        }
    }

    fn bytes(&self) -> usize {
        let bytes = ENTRY_BYTES + self.encoded.len();
        // A gauge's names are also held in the entry's `gauge` and in the queue's `gauges`.
        if self.gauge.is_some() { 3 * bytes } else { bytes }
    }
}

pub(crate) fn encode(kind: Kind) -> Vec<u8> {
    RecordBatch {
        records: vec![Record {
            kind: Some(kind),
            ..Record::default()
        }],
    }
    .encode_to_vec()
}

/// A record that has left the queue to be sent.
pub(crate) struct Numbered {
    /// Its place in the order of reporting.
    pub number: u64,
    pub encoded: Vec<u8>,
}

/// Drops that the gateway has not been told of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loss {
    pub records: u64,
    /// The lowest number among them.
    first: u64,
}

/// Records that the gateway will never take.
#[derive(Debug, PartialEq)]
pub(crate) struct Refusal {
    pub records: u64,
    /// Why the first was refused.
    pub reason: String,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    bytes_max: usize,
    bytes: usize,
    entries: BTreeMap<u64, Entry>,
    by_rank: BTreeSet<(Rank, u64)>,
    gauges: HashMap<Gauge, u64>,
    loss: Option<Loss>,
    /// Refusals that no flush has told of.
    refusal: Option<Refusal>,
    /// The number that the next record gets.
    pub next: u64,
    pub stats: Stats,
}

impl Queue {
    pub(crate) fn new(bytes_max: usize) -> Self {
        Self {
            bytes_max,
            ..Self::default()
        }
    }

    pub(crate) fn push(&mut self, entry: Entry) {
        let mut number = self.next;
        self.next += 1;
        self.stats.pending += 1;
        if entry.encoded.len() > RECORD_BYTES_MAX || entry.bytes() > self.bytes_max {
            return self.count_drop(number);
        }
        if entry.barrier {
            self.gauges.clear();
        }
        if let Some(gauge) = entry.gauge.as_deref() {
            if let Some(&older) = self.gauges.get(gauge) {
                self.remove(older);
                self.stats.pending -= 1;
                self.stats.replaced += 1;
                number = older;
            }
            self.gauges.insert(gauge.clone(), number);
        }
        self.bytes += entry.bytes();
        self.by_rank.insert((entry.rank, number));
        self.entries.insert(number, entry);

        while self.bytes > self.bytes_max
            && let Some(&(_, least)) = self.by_rank.first()
        {
            self.remove(least);
            self.count_drop(least);
        }
    }

    /// The oldest records, as many as make a batch. They still count as pending.
    pub(crate) fn take_batch(&mut self) -> Vec<Numbered> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while let Some((&number, entry)) = self.entries.first_key_value() {
            bytes += entry.encoded.len();
            if bytes > BATCH_BYTES_MAX || batch.len() == BATCH_RECORDS_MAX {
                break;
            }
            if let Some(Entry { encoded, .. }) = self.remove(number) {
                batch.push(Numbered { number, encoded });
            }
        }
        batch
    }

    pub(crate) fn take_loss(&mut self) -> Option<Loss> {
        self.loss.take()
    }

    pub(crate) fn take_refusal(&mut self) -> Option<Refusal> {
        self.refusal.take()
    }

    pub(crate) fn count_stored(&mut self, records: u64) {
        self.stats.pending -= records;
        self.stats.stored += records;
    }

    pub(crate) fn count_drop(&mut self, number: u64) {
        self.count_drops(1, number);
    }

    /// Counts refused records as dropped. None of them has a number below `first`.
    pub(crate) fn count_refusal(&mut self, refusal: Refusal, first: u64) {
        self.count_drops(refusal.records, first);
        match &mut self.refusal {
            Some(earlier) => earlier.records += refusal.records,
            None => self.refusal = Some(refusal),
        }
    }

    fn count_drops(&mut self, records: u64, first: u64) {
        self.stats.pending -= records;
        self.stats.dropped += records;
        let loss = self.loss.get_or_insert(Loss { records: 0, first });
        loss.records += records;
        loss.first = loss.first.min(first);
    }

    /// The numbers from the oldest record that is queued, or dropped and not yet reported as such, to the latest.
    pub(crate) fn open_numbers(&self) -> Range<u64> {
        let queued = self.entries.keys().next().copied().unwrap_or(self.next);
        let first = self.loss.map_or(queued, |loss| loss.first.min(queued));
        first..self.next
    }

    fn remove(&mut self, number: u64) -> Option<Entry> {
        let entry = self.entries.remove(&number)?;
        self.by_rank.remove(&(entry.rank, number));
        self.bytes -= entry.bytes();
        if let Some(gauge) = entry.gauge.as_deref()
            && self.gauges.get(gauge) == Some(&number)
        {
            self.gauges.remove(gauge);
        }
        Some(entry)
    }
}
