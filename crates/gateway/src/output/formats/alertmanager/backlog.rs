//! The alerts that an Alertmanager has yet to hear of.
//!
//! Only the latest word on an alert matters, so news gathers by labels, and an outage ends in no flood.

use std::collections::{BTreeMap, HashMap};

use faultgate_core::Millis;
use faultgate_proto::v1::Condition;

use super::alert::{Alert, Labels};

/// An alert outlives this many refreshes, so that it is not resolved while the lane has no owner.
pub(super) const LIFETIME_REFRESHES: u32 = 10;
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
    /// By the condition's id. Alertmanager takes other labels for another alert, and would let this one fire on.
    firing: HashMap<String, Firing>,
}

/// The alert that a condition has.
struct Firing {
    labels: Labels,
    /// The condition's count of failures at the time, which tells older news from newer.
    total: u64,
    /// The refreshes since the condition was last heard of.
    refreshes: u32,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.unsent.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.unsent.len() < UNSENT_MAX
    }

    /// Queues the alert of `condition`, and the resolution of one that it had under other labels.
    pub(super) fn add(&mut self, labels: Labels, condition: &Condition, now: Millis) {
        let alert = Alert::of(condition);
        if let Some(known) = self.firing.get(&condition.id)
            && known.labels != labels
        {
            let replaced = Alert::replaced(condition, now);
            // The feed can be behind a refresh. Then these labels are the old ones.
            if condition.total < known.total {
                self.unsent.insert(labels, replaced);
                return;
            }
            // Another condition may be waiting to fire under the old labels.
            let old = self
                .unsent
                .entry(known.labels.clone())
                .or_insert_with(|| replaced.clone());
            if old.is_about(condition) {
                *old = replaced;
            }
        }
        if alert.is_resolved() {
            self.firing.remove(&condition.id);
        } else {
            let firing = Firing {
                labels: labels.clone(),
                total: condition.total,
                refreshes: 0,
            };
            self.firing.insert(condition.id.clone(), firing);
        }
        self.unsent.insert(labels, alert);
    }

    /// Queues the resolutions to repeat. The caller then adds every condition that stands.
    pub(super) fn begin_refresh(&mut self) {
        // What still fires is about to be added again. The rest would pile up during an outage.
        self.unsent.retain(|_, alert| alert.is_resolved());
        self.to_repeat.append(&mut self.unsent);
        self.unsent = std::mem::take(&mut self.to_repeat);
        // An end can be lost in a gap. Its alert then runs out by itself.
        self.firing.retain(|_, firing| {
            firing.refreshes += 1;
            firing.refreshes <= LIFETIME_REFRESHES
        });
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
