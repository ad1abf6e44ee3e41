//! Marks a standing condition that keeps coming back, and delays its end.

use faultgate_proto::{
    journal::{Head, Nature, Tracker, TrackerKey, TrackerKind},
    v1::EndReason,
};

use super::Engine;

impl Engine {
    /// Says whether the condition that opens now is flapping.
    pub(super) fn note_opening(&mut self, head: &Head) -> bool {
        let Some(mut tracker) = key(head).and_then(|key| self.take_tracker(&key)) else { return false };
        let (now, window) = (self.now(), self.policy.rules.flap_window.0);
        let enough = usize::from(self.policy.rules.flap_after);
        tracker.reopened.insert(0, now);
        tracker.reopened.retain(|&at| at + window >= now);
        tracker.reopened.truncate(enough);
        let flapping = enough > 0 && tracker.reopened.len() == enough;
        self.keep_tracker(Tracker { due: now + window, ..tracker });
        flapping
    }

    pub(super) fn note_ending(&mut self, head: &Head, reason: EndReason) {
        use EndReason::{GaveUp, Interrupted, Reconnected, Recovered};
        if let Some(key) = key(head).filter(|_| matches!(reason, Recovered | Reconnected | Interrupted | GaveUp)) {
            let tracker = self.take_tracker(&key).unwrap_or_default();
            self.keep_tracker(Tracker { key: Some(key), due: self.now() + self.policy.rules.flap_window.0, ..tracker });
        }
    }

    /// Ends a condition, or has a flapping one end if it now stays quiet.
    pub(super) fn end_unless_flapping(&mut self, number: u64, reason: EndReason) {
        let now = self.now();
        if !self.state.get(number).is_some_and(|entry| entry.head.flapping) {
            return self.end(number, reason);
        }
        if let Some((progress, _)) = self.touch(number).filter(|(progress, _)| progress.ending == 0) {
            (progress.ending, progress.ending_since) = (reason.into(), now);
        }
        self.arm(number);
    }
}

fn key(head: &Head) -> Option<TrackerKey> {
    (!head.folded && !matches!(head.nature(), Nature::Passing | Nature::Pause)).then(|| TrackerKey {
        kind: TrackerKind::Flap.into(),
        service: head.service.clone(),
        scope: head.scope.clone(),
        name: format!("{} {} {} {}", head.nature, head.category, head.code, head.fingerprint),
    })
}
