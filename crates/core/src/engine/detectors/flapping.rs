//! Notices a standing condition that keeps coming back after it has recovered.
//!
//! Such a condition ends only after a quiet that starts at `storm_quiet`. Each return doubles the quiet until it is
//! twice the gap before that return, up to `flap_quiet_max`.

use faultgate_proto::journal::{ConditionKind, Tracker, TrackerKey, TrackerKind};

use super::{
    context::Context,
    trackers::{Trackers, unlabelled},
};
use crate::{Millis, engine::conditions::Key, state::Table};

/// Has a tracker for each standing condition that recovered lately.
#[derive(Debug)]
pub(crate) struct Flapping {
    pub(super) trackers: Trackers,
}

impl Flapping {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        Self {
            trackers: Trackers::new(TrackerKind::Flap, stored, salt, unlabelled),
        }
    }

    /// Whether a condition with this key has recovered within the window, and not opened since.
    pub(crate) fn has_just_recovered(&self, key: &Key<'_>) -> bool {
        let tracker = self.tracker_key(key).and_then(|key| self.trackers.get(&key));
        tracker.is_some_and(|tracker| tracker.ended_at != 0)
    }

    /// If the condition that opens now is flapping, returns how long it was away.
    pub(crate) fn note_opening(&mut self, key: &Key<'_>, context: &Context<'_>) -> Option<Millis> {
        let tracker = self.trackers.get(&self.tracker_key(key)?);
        // One that ended in a give-up never recovered, so it has not come back.
        let mut tracker = tracker.filter(|tracker| tracker.ended_at != 0)?.clone();
        let away_for = context.now.saturating_sub(tracker.ended_at);
        let window = context.rules.flap_window.0;
        let enough = usize::from(context.rules.flap_after);
        tracker.reopened.insert(0, context.now);
        tracker.reopened.retain(|&at| at + window >= context.now);
        tracker.reopened.truncate(enough);
        let is_flapping = enough > 0 && tracker.reopened.len() == enough;
        self.trackers.put(Tracker {
            due: context.now + window,
            ended_at: 0,
            ..tracker
        });
        is_flapping.then_some(away_for)
    }

    pub(crate) fn note_recovery(&mut self, key: &Key<'_>, context: &Context<'_>) {
        if let Some(key) = self.tracker_key(key) {
            let due = context.now + context.rules.flap_window.0;
            let tracker = Tracker {
                due,
                ended_at: context.now,
                ..self.trackers.get_or_blank(key)
            };
            self.trackers.keep(tracker, context);
        }
    }

    /// `None` for the conditions that cannot flap.
    fn tracker_key(&self, key: &Key<'_>) -> Option<TrackerKey> {
        if key.folded
            || matches!(
                key.kind,
                ConditionKind::Passing | ConditionKind::Pause | ConditionKind::Surge | ConditionKind::Circuit
            )
        {
            return None;
        }
        let mut name = format!(
            "{} {} {} {}",
            key.kind as i32, key.category as i32, key.code, key.fingerprint
        );
        // Without these two, the name is as in format 1.
        if !key.environment.is_empty() || !key.dependency.is_empty() {
            name = format!("{name}\u{1f}{}\u{1f}{}", key.environment, key.dependency);
        }
        Some(self.trackers.key(key.service, key.scope, &name))
    }
}
