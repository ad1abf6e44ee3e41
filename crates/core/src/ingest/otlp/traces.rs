//! Remembers the traces that have lately had a failure, so that each failure in them counts once.
//!
//! An exception shows on the span of the call that raised it, on the spans around that, and in log records, and these
//! come in separate exports. A sighting that does not know what was called waits a little for one that does.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use faultgate_proto::v1::{Record, record::Kind};

use super::{
    sighting::{Sighting, Success},
    trace::Trace,
};
use crate::Millis;

/// SDKs export their spans every 5 s.
pub(super) const WAIT: Millis = 6_000;
/// Longer than the input stream remembers an id, so that a new failure never gets that of an old one.
const MEMORY: Millis = 60_000;
const BYTES_MAX: usize = 32 << 20;

/// Who sent a record. What one sends never hides or ends another's failures.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sender {
    /// The service that the record belongs to.
    pub service: String,
    /// The scope that the token is bound to, if any.
    pub token_scope: String,
}

/// A record for the input stream.
#[derive(Debug)]
pub struct Ready {
    /// Who sent it.
    pub sender: Sender,
    /// The same on every replica, and for most sightings of one failure.
    pub id: u128,
    /// A failure, or the outcome of failures that were ready before it.
    pub record: Record,
}

/// What became of the sightings in an export, apart from those that wait.
#[derive(Debug, Default)]
pub struct Taken {
    /// To be stored now.
    pub ready: Vec<Ready>,
    /// How many showed a failure that was known already.
    pub repeats: u64,
}

type Key = (u128, Sender);

/// The recent traces of one lane, as one replica has seen them.
#[derive(Default)]
pub struct Traces {
    traces: BTreeMap<Key, Remembered>,
    by_age: BTreeSet<(Millis, Key)>,
    /// When each wait ends, soonest first.
    waits: VecDeque<(Millis, Key)>,
    bytes: usize,
}

#[derive(Default)]
struct Remembered {
    trace: Trace,
    last_seen: Millis,
    bytes: usize,
}

impl Ready {
    /// Whether it must be stored after all that was ready before it.
    pub fn is_outcome(&self) -> bool {
        matches!(self.record.kind, Some(Kind::Outcome(_)))
    }

    fn all_of(records: Vec<(u128, Record)>, sender: &Sender) -> impl Iterator<Item = Self> {
        records.into_iter().map(|(id, record)| Self {
            sender: sender.clone(),
            id,
            record,
        })
    }
}

impl Traces {
    /// Takes in the sightings of one export.
    pub fn add(&mut self, mut sightings: Vec<(Sender, Sighting)>, now: Millis) -> Taken {
        // Calls come first and inner spans before outer ones, so that the rest find what they repeat.
        sightings.sort_by_key(|(_, Sighting { signs, .. })| (std::cmp::Reverse(signs.place.source), signs.place.ended));
        let mut taken = Taken::default();
        let mut touched = BTreeSet::new();
        for (sender, sighting) in sightings {
            let key = (sighting.trace_id, sender);
            match self.add_one(&key, sighting, now) {
                Ok(is_repeat) => taken.repeats += u64::from(is_repeat),
                // To count it twice is better than to lose it.
                Err(sighting) => taken.ready.push(Ready {
                    sender: key.1.clone(),
                    id: sighting.signs.identity,
                    record: sighting.record,
                }),
            }
            touched.insert(key);
        }
        for key in touched {
            taken.ready.extend(self.change(&key, |trace| trace.take_due(key.0, 0)));
            if self.traces.get(&key).is_some_and(|known| known.trace.is_waiting()) {
                self.waits.push_back((now + WAIT, key));
            }
        }
        taken
    }

    /// Whether a call that worked in this trace could be a retry.
    pub fn has_failed_call(&self, trace_id: u128) -> bool {
        let from_there = self.traces.range((trace_id, Sender::default())..);
        from_there
            .take_while(|((id, _), _)| *id == trace_id)
            .any(|(_, known)| known.trace.has_failed_call())
    }

    /// Takes in a call that worked. If it is a retry, the operation has recovered.
    pub fn add_success(&mut self, sender: Sender, success: &Success) -> Vec<Ready> {
        self.change(&(success.trace_id, sender), |trace| trace.recover(success))
    }

    /// The failures whose wait is over at `now`. With `Millis::MAX`, all that wait.
    pub fn take_due(&mut self, now: Millis) -> Vec<Ready> {
        let mut ready = Vec::new();
        while self.waits.front().is_some_and(|(due, _)| *due <= now)
            && let Some((_, key)) = self.waits.pop_front()
        {
            ready.extend(self.change(&key, |trace| trace.take_due(key.0, now)));
        }
        while self.forget_oldest(now.saturating_sub(MEMORY)) {}
        ready
    }

    fn add_one(&mut self, key: &Key, sighting: Sighting, now: Millis) -> Result<bool, Box<Sighting>> {
        let bytes = sighting.bytes();
        while self.bytes + bytes > BYTES_MAX {
            if !self.forget_oldest(now) {
                return Err(Box::new(sighting));
            }
        }
        let known = self.traces.entry(key.clone()).or_default();
        let is_repeat = known.trace.add(sighting, now + WAIT)?;
        self.by_age.remove(&(known.last_seen, key.clone()));
        self.by_age.insert((now, key.clone()));
        known.last_seen = now;
        known.bytes += bytes;
        self.bytes += bytes;
        Ok(is_repeat)
    }

    /// Takes records from a trace, and measures it anew.
    fn change(&mut self, key: &Key, take: impl FnOnce(&mut Trace) -> Vec<(u128, Record)>) -> Vec<Ready> {
        let Some(known) = self.traces.get_mut(key) else {
            return Vec::new();
        };
        let records = take(&mut known.trace);
        self.bytes -= known.bytes;
        known.bytes = known.trace.bytes();
        self.bytes += known.bytes;
        Ready::all_of(records, &key.1).collect()
    }

    /// Returns whether there was one, last seen before `seen_before`, in which nothing waits.
    fn forget_oldest(&mut self, seen_before: Millis) -> bool {
        let can_go = |(seen, key): &(Millis, Key)| {
            *seen < seen_before && self.traces.get(key).is_none_or(|known| !known.trace.is_waiting())
        };
        if !self.by_age.first().is_some_and(can_go) {
            return false;
        }
        let forgotten = self.by_age.pop_first().and_then(|(_, key)| self.traces.remove(&key));
        self.bytes -= forgotten.map_or(0, |known| known.bytes);
        true
    }
}
