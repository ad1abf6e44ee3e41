//! Failures by tier and minute, for the whole lane and for some of its services.

use std::collections::BTreeMap;

use faultgate_proto::journal::{CountedMinute, Counts, Frame};

use crate::Millis;

pub(crate) const MINUTE: Millis = 60_000;
/// How far back the counts reach.
pub(crate) const COUNTS_KEPT_FOR: Millis = 24 * 60 * MINUTE;
/// The name under which the whole lane is counted. No service has it.
pub(crate) const WHOLE_LANE: &str = "";

/// The counts of the lane and of each service that has its own. A full day of one takes 46 KiB.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CountTable {
    rows: BTreeMap<String, Counts>,
}

/// The start of the minute that `time` is in.
pub(crate) fn minute_of(time: Millis) -> Millis {
    time - time % MINUTE
}

/// The failures of all tiers in `minutes`.
pub(crate) fn sum(minutes: &[CountedMinute]) -> u64 {
    let of_all_tiers = |minute: &CountedMinute| minute.tier_a + minute.tier_b + minute.tier_c;
    minutes.iter().map(of_all_tiers).sum()
}

/// Those of `minutes` that begin at `start` or later.
pub(crate) fn minutes_from(minutes: &[CountedMinute], start: Millis) -> &[CountedMinute] {
    &minutes[minutes.partition_point(|minute| minute.start < start)..]
}

impl CountTable {
    pub(crate) fn get(&self, service: &str) -> Option<&Counts> {
        self.rows.get(service)
    }

    /// The services that have counts of their own, by name.
    pub(crate) fn services(&self) -> impl Iterator<Item = &Counts> {
        self.rows.values().filter(|row| row.service != WHOLE_LANE)
    }

    /// Stores `restated`, whose minutes replace all that are stored from its first one on.
    pub(crate) fn put(&mut self, restated: &Counts) {
        let mut minutes = self.rows.remove(&restated.service).unwrap_or_default().minutes;
        if let Some(first) = restated.minutes.first() {
            minutes.truncate(minutes.partition_point(|minute| minute.start < first.start));
        }
        // Doubling, as a vector would by itself, takes nearly half as much again as a day needs.
        minutes.reserve_exact(restated.minutes.len());
        minutes.extend_from_slice(&restated.minutes);
        let row = Counts {
            service: restated.service.clone(),
            minutes,
            ..*restated
        };
        self.rows.insert(row.service.clone(), row);
    }

    pub(crate) fn remove(&mut self, service: &str) {
        self.rows.remove(service);
    }

    /// Drops the minutes that ended more than a day before `now`. Every replica does so by itself.
    pub(crate) fn expire(&mut self, now: Millis) {
        let oldest = minute_of(now.saturating_sub(COUNTS_KEPT_FOR));
        for row in self.rows.values_mut() {
            let expired = row.minutes.iter().take_while(|minute| minute.start < oldest).count();
            row.minutes.drain(..expired);
        }
    }

    pub(super) fn apply(&mut self, frame: &Frame, now: Millis) {
        for service in &frame.dropped_counts {
            self.remove(service);
        }
        for restated in &frame.counts {
            self.put(restated);
        }
        self.expire(now);
    }

    pub(crate) fn write_all(&self, checkpoint: &mut Frame) {
        checkpoint.counts.extend(self.rows.values().cloned());
    }
}
