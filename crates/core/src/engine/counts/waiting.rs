//! How busy the services are that have no counts of their own. It is not stored, so a new owner starts it afresh.

use std::collections::BTreeMap;

use crate::{Millis, state::counts::COUNTS_KEPT_FOR};

/// When it knows this many services, it forgets the quieter half.
pub(super) const WAITING_MAX: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct Waiting {
    services: BTreeMap<String, Failures>,
}

#[derive(Clone, Copy, Debug)]
struct Failures {
    count: u64,
    /// When the first of them came. A day later, the count starts again.
    since: Millis,
}

impl Waiting {
    pub(super) fn failures(&self, service: &str, now: Millis) -> u64 {
        self.recent(service, now).map_or(0, |failures| failures.count)
    }

    pub(super) fn add(&mut self, service: String, count: u64, now: Millis) {
        let mut failures = self.recent(&service, now).unwrap_or(Failures { count: 0, since: now });
        failures.count += count;
        self.services.insert(service, failures);
        if self.services.len() >= WAITING_MAX {
            let mut by_failures: Vec<String> = self.services.keys().cloned().collect();
            by_failures.sort_by_cached_key(|service| self.failures(service, now));
            for service in &by_failures[..WAITING_MAX / 2] {
                self.remove(service);
            }
        }
    }

    pub(super) fn remove(&mut self, service: &str) {
        self.services.remove(service);
    }

    fn recent(&self, service: &str, now: Millis) -> Option<Failures> {
        let failures = self.services.get(service).copied();
        failures.filter(|failures| failures.since + COUNTS_KEPT_FOR > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_names_stays_within_the_cap_and_the_busy_are_remembered_for_a_day() {
        let mut waiting = Waiting::default();
        waiting.add("busy".into(), 50, 0);
        for number in 0..3 * WAITING_MAX {
            waiting.add(format!("pod-{number}"), 1, 1);
        }
        assert!(waiting.services.len() < WAITING_MAX);
        assert_eq!([2, COUNTS_KEPT_FOR].map(|now| waiting.failures("busy", now)), [50, 0]);
    }
}
