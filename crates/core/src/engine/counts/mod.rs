//! Counts failures by tier and minute: for the whole lane, and for each of its busiest services.
//!
//! It sees no single failure. The engine hands it the sums before each frame, and before its time leaves a minute.
//!
//! A service takes the place of the quietest once it has had over a quarter more failures. Its own counts begin then,
//! which `complete_since` says.

#[cfg(test)]
mod tests;
mod waiting;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use faultgate_proto::{
    journal::{CountedMinute, Counts, Frame},
    v1::Tier,
};

use self::waiting::Waiting;
use super::admission::OTHER_SERVICE;
use crate::{
    Millis,
    state::counts::{COUNTS_KEPT_FOR, CountTable, WHOLE_LANE, minute_of, minutes_from, sum},
};

/// How many services have counts of their own.
const SERVICES_MAX: usize = 20;

/// New failures, by service.
#[derive(Debug, Default)]
pub(super) struct NewFailures(BTreeMap<String, CountedMinute>);

impl NewFailures {
    pub(super) fn add(&mut self, service: &str, tier: Tier, failures: u64) {
        for name in [WHOLE_LANE, service] {
            let counted = self.0.entry(name.into()).or_default();
            match tier {
                Tier::A => counted.tier_a += failures,
                Tier::B => counted.tier_b += failures,
                Tier::C | Tier::Unspecified => counted.tier_c += failures,
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct MinuteCounts {
    table: CountTable,
    waiting: Waiting,
    /// The rows that the next frame restates, each with the first of its minutes that has changed.
    changed: BTreeMap<String, Millis>,
    dropped: BTreeSet<String>,
    /// The failures of the service that was the quietest at the last look. It spares most frames another look.
    quietest_had: Option<u64>,
    /// The minute of that look, since a new minute may take an old one's failures away.
    looked_in: Millis,
}

impl MinuteCounts {
    /// Takes over `table`, in a lane that has had `failures` in all.
    pub(super) fn new(table: CountTable, failures: u64, now: Millis) -> Self {
        let counted = table.get(WHOLE_LANE).map_or(0, |lane| lane.total);
        let mut counts = Self {
            table,
            waiting: Waiting::default(),
            changed: BTreeMap::new(),
            dropped: BTreeSet::new(),
            quietest_had: None,
            looked_in: 0,
        };
        // A release that keeps no counts has owned the lane.
        if counted != failures {
            counts.restate(WHOLE_LANE, |lane| lane.total = failures);
            counts.mark_all_incomplete(now);
        }
        counts
    }

    /// Counts failures that all came in the minute of `now`, and none after `now`.
    pub(super) fn add(&mut self, NewFailures(new): NewFailures, now: Millis) {
        if new.is_empty() {
            return;
        }
        self.table.expire(now);
        if self.looked_in != minute_of(now) {
            self.quietest_had = None;
            self.looked_in = minute_of(now);
        }
        let mut without_place = Vec::new();
        let mut has_unnamed = false;
        for (service, failures) in new {
            if service == OTHER_SERVICE {
                has_unnamed = true;
            } else if service == WHOLE_LANE || self.table.get(&service).is_some() {
                self.count(&service, failures, now);
            } else {
                without_place.push((service, failures));
            }
        }
        self.find_places(without_place, now);
        // In a flood of services the rate limit counts failures under no name, and they may be anyone's.
        if has_unnamed {
            self.mark_all_incomplete(now);
        }
    }

    /// Gives these services counts of their own, the busiest first, as far as they have earned them.
    fn find_places(&mut self, mut services: Vec<(String, CountedMinute)>, now: Millis) {
        services.sort_by_cached_key(|(service, new)| Reverse(self.waiting.failures(service, now) + sum(&[*new])));
        let complete_since = self.table.get(WHOLE_LANE).map_or(0, |lane| lane.others_complete_since);
        let mut has_left_out = false;
        for (service, new) in services {
            let earlier = self.waiting.failures(&service, now);
            if self.table.services().count() >= SERVICES_MAX {
                has_left_out = true;
                if !self.drop_quieter_than(earlier + sum(&[new]), now) {
                    self.waiting.add(service, sum(&[new]), now);
                    continue;
                }
            }
            self.waiting.remove(&service);
            self.restate(&service, |row| {
                row.complete_since = complete_since;
                row.earlier = earlier;
            });
            self.count(&service, new, now);
        }
        if has_left_out {
            self.restate(WHOLE_LANE, |lane| lane.others_complete_since = now + 1);
        }
    }

    /// Drops the quietest service if `failures` is over a quarter more than it has had, so that equals do not
    /// keep taking each other's place. Returns whether it did.
    fn drop_quieter_than(&mut self, failures: u64, now: Millis) -> bool {
        let is_beaten = |had: u64| failures > had + had / 4;
        if self.quietest_had.is_some_and(|had| !is_beaten(had)) {
            return false;
        }
        let weighed = self
            .table
            .services()
            .map(|row| (failures_in_a_day(row, now), &row.service));
        let Some((had, quietest)) = weighed.min() else {
            return false;
        };
        self.quietest_had = Some(had);
        if !is_beaten(had) {
            return false;
        }
        let quietest = quietest.clone();
        self.table.remove(&quietest);
        self.changed.remove(&quietest);
        self.dropped.insert(quietest.clone());
        self.waiting.add(quietest, had, now);
        true
    }

    fn count(&mut self, service: &str, new: CountedMinute, now: Millis) {
        let start = minute_of(now);
        let latest = self.table.get(service).and_then(|row| row.minutes.last());
        let so_far = latest
            .filter(|minute| minute.start == start)
            .copied()
            .unwrap_or_default();
        self.restate(service, |row| {
            row.total += sum(&[new]);
            row.minutes.push(CountedMinute {
                start,
                tier_a: so_far.tier_a + new.tier_a,
                tier_b: so_far.tier_b + new.tier_b,
                tier_c: so_far.tier_c + new.tier_c,
            });
        });
    }

    /// Notes that any service may have had failures until `now` that its own counts lack.
    fn mark_all_incomplete(&mut self, now: Millis) {
        self.restate(WHOLE_LANE, |lane| lane.others_complete_since = now + 1);
        let services: Vec<String> = self.table.services().map(|row| row.service.clone()).collect();
        for service in services {
            self.restate(&service, |row| {
                row.complete_since = now + 1;
                row.earlier = 0;
            });
        }
    }

    /// Changes a row, or makes it. `change` gets it without its minutes, and adds those that it restates.
    fn restate(&mut self, service: &str, change: impl FnOnce(&mut Counts)) {
        let stored = self.table.get(service);
        let mut row = stored.map(|row| part_of(row, Millis::MAX)).unwrap_or_default();
        row.service = service.into();
        change(&mut row);
        let first_changed = self.changed.entry(service.into()).or_insert(Millis::MAX);
        if let Some(minute) = row.minutes.first() {
            *first_changed = minute.start.min(*first_changed);
        }
        self.table.put(&row);
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.table.write_all(checkpoint);
    }

    /// Adds to `frame`, which has the time `now`, the minutes that have changed since the last one.
    pub(super) fn write_changes(&mut self, frame: &mut Frame, now: Millis) {
        self.table.expire(now);
        frame.dropped_counts.extend(take(&mut self.dropped));
        for (service, first_changed) in take(&mut self.changed) {
            frame
                .counts
                .extend(self.table.get(&service).map(|row| part_of(row, first_changed)));
        }
    }
}

/// `row` with only its minutes from `start` on.
fn part_of(row: &Counts, start: Millis) -> Counts {
    Counts {
        service: row.service.clone(),
        minutes: minutes_from(&row.minutes, start).to_vec(),
        ..*row
    }
}

/// How busy a service is. The failures that earned it its place count too, or it would lose the place at once.
fn failures_in_a_day(row: &Counts, now: Millis) -> u64 {
    let is_new = row.complete_since + COUNTS_KEPT_FOR > now;
    sum(&row.minutes) + if is_new { row.earlier } else { 0 }
}
