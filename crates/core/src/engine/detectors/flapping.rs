//! Notices a standing condition that keeps coming back.

use faultgate_proto::{
    journal::{ConditionKind, Tracker, TrackerKey, TrackerKind},
    v1::EndReason,
};

use super::{context::Context, trackers::Trackers};
use crate::{engine::conditions::Key, state::Table};

/// Has a tracker for each standing condition that ended lately.
#[derive(Debug)]
pub(crate) struct Flapping {
    pub(super) trackers: Trackers,
}

impl Flapping {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        Self {
            trackers: Trackers::new(TrackerKind::Flap, stored, salt),
        }
    }

    /// Says whether the condition that opens now is flapping.
    pub(crate) fn note_opening(&mut self, key: &Key<'_>, context: &Context<'_>) -> bool {
        let Some(mut tracker) = self.tracker_key(key).and_then(|key| self.trackers.get(&key)).cloned() else {
            return false;
        };
        let window = context.rules.flap_window.0;
        let enough = usize::from(context.rules.flap_after);
        tracker.reopened.insert(0, context.now);
        tracker.reopened.retain(|&at| at + window >= context.now);
        tracker.reopened.truncate(enough);
        let is_flapping = enough > 0 && tracker.reopened.len() == enough;
        self.trackers.put(Tracker {
            due: context.now + window,
            ..tracker
        });
        is_flapping
    }

    pub(crate) fn note_ending(&mut self, key: &Key<'_>, reason: EndReason, context: &Context<'_>) {
        use EndReason::{GaveUp, Interrupted, Reconnected, Recovered};
        let may_come_back = matches!(reason, Recovered | Reconnected | Interrupted | GaveUp);
        if let Some(key) = self.tracker_key(key).filter(|_| may_come_back) {
            let tracker = self.trackers.get_or_blank(key);
            self.trackers.keep(
                Tracker {
                    due: context.now + context.rules.flap_window.0,
                    ..tracker
                },
                context,
            );
        }
    }

    /// `None` for the conditions that cannot flap.
    fn tracker_key(&self, key: &Key<'_>) -> Option<TrackerKey> {
        if key.folded || matches!(key.kind, ConditionKind::Passing | ConditionKind::Pause) {
            return None;
        }
        let name = format!(
            "{} {} {} {}",
            key.kind as i32, key.category as i32, key.code, key.fingerprint
        );
        Some(self.trackers.key(key.service, key.scope, &name))
    }
}
