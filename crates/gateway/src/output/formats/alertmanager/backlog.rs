//! The alerts that an Alertmanager has yet to hear of.
//!
//! Only the latest word on an alert matters, so news gathers by labels, and an outage ends in no flood.

use std::collections::BTreeMap;

use super::alert::{Alert, Labels};

/// With this many alerts unsent, the feed is read no further. A refresh may add what stands.
const UNSENT_MAX: usize = 10_000;
const REQUEST_ALERTS_MAX: usize = 64;

pub(super) type Alerts = BTreeMap<Labels, Alert>;

#[derive(Default)]
pub(super) struct Backlog {
    unsent: Alerts,
    /// The resolutions sent since the last refresh, which go out once more with the next. An Alertmanager whose
    /// clock is behind takes one for an alert that ends soon, and keeps the later end that it has.
    to_repeat: Alerts,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.unsent.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.unsent.len() < UNSENT_MAX
    }

    pub(super) fn add(&mut self, labels: Labels, alert: Alert) {
        self.unsent.insert(labels, alert);
    }

    /// Queues every alert that stands, and the resolutions to repeat.
    pub(super) fn refresh(&mut self, standing: Alerts) {
        // What still fires is in `standing`. The rest would pile up during an outage.
        self.unsent.retain(|_, alert| alert.is_resolved());
        self.to_repeat.append(&mut self.unsent);
        self.unsent = std::mem::take(&mut self.to_repeat);
        self.unsent.extend(standing);
    }

    /// What the next request holds.
    pub(super) fn batch(&self) -> impl Iterator<Item = (&Labels, &Alert)> {
        self.unsent.iter().take(REQUEST_ALERTS_MAX)
    }

    /// Takes that batch out, and returns the resolutions in it.
    pub(super) fn remove_batch(&mut self) -> Alerts {
        let batch = std::iter::from_fn(|| self.unsent.pop_first()).take(REQUEST_ALERTS_MAX);
        batch.filter(|(_, alert)| alert.is_resolved()).collect()
    }

    pub(super) fn repeat_at_next_refresh(&mut self, resolutions: Alerts) {
        let room = UNSENT_MAX.saturating_sub(self.to_repeat.len());
        self.to_repeat.extend(resolutions.into_iter().take(room));
    }
}
