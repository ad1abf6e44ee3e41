//! The runaway guard: advises a pause to a scope that keeps giving up on one code.

use faultgate_proto::{
    journal::{Head, Nature, Timing, Tracker, TrackerKey, TrackerKind},
    v1::{Category, EndReason, Failure, OutcomeKind, Tier},
};

use super::{Engine, index::Key};
use crate::{scope, state::Row, units::Span};

impl Engine {
    pub(super) fn note_give_up(&mut self, head: &Head) {
        let rules = self.policy.rules.clone();
        if rules.pause_after == 0 || head.folded {
            return;
        }
        let key = key(head);
        let mut guard = self.take_tracker(&key).unwrap_or(Tracker { key: Some(key), ..Tracker::default() });
        // Work that was already under way when the pause began does not lengthen it.
        if self.state.get(guard.condition).is_none() {
            guard.give_ups = guard.give_ups.saturating_add(1);
        }
        let paused = Key {
            category: Category::System,
            code: "RUNAWAY_PAUSED",
            fingerprint: &head.code,
            tier: Tier::C,
            nature: Nature::Pause,
            silent: false,
            ..Key::of(head)
        };
        // A pause that the limit refuses is taken up again with the next give-up.
        if guard.give_ups >= rules.pause_after
            && self.limiter.check(&paused, &self.policy.limits, self.state.summary.time).is_ok()
        {
            let pause = rules.pause_first.0.saturating_mul(1 << guard.pauses.min(32)).min(rules.pause_max.0);
            let message =
                format!("Gave up on {} {} times in a row. Pause for {}.", head.code, guard.give_ups, Span(pause));
            let timing = Timing { reset_at: self.now() + pause, ..Timing::default() };
            guard.condition = self.raise(&paused, Failure { message, ..Failure::default() }, timing);
            (guard.give_ups, guard.pauses) = (0, guard.pauses.saturating_add(1));
        }
        self.keep_tracker(Tracker { due: self.now() + rules.pause_max.0 + rules.tier_c_quiet.0, ..guard });
    }

    /// A failure of `head`'s kind recovered.
    pub(super) fn reset_guard(&mut self, head: &Head) {
        if let Some(guard) = self.take_tracker(&key(head)) {
            self.end(guard.condition, EndReason::Recovered);
        }
    }

    /// A scope that recovers starts afresh with the guard. One that closes is forgotten altogether.
    pub(super) fn forget_trackers(&mut self, service: &str, scope: &str, code: &str, outcome: OutcomeKind) {
        use TrackerKind::{Beat, Flap, Guard, Quota};
        let (kinds, reason): (&[_], _) = match outcome {
            OutcomeKind::Recovered => (&[Guard], EndReason::Recovered),
            OutcomeKind::Closed if code.is_empty() => (&[Guard, Flap, Quota, Beat], EndReason::Closed),
            _ => return,
        };
        for &kind in kinds {
            let first =
                TrackerKey { kind: kind.into(), service: service.into(), scope: scope.into(), name: String::new() };
            let near = self.state.trackers.range(first..).map(Row::key);
            let near =
                near.take_while(|key| key.kind() == kind && key.service == service && key.scope.starts_with(scope));
            let keys = near.filter(|key| scope::contains(scope, &key.scope) && (code.is_empty() || key.name == code));
            for key in keys.collect::<Vec<_>>() {
                if let Some(tracker) = self.take_tracker(&key) {
                    self.end(tracker.condition, reason);
                }
            }
        }
    }
}

fn key(head: &Head) -> TrackerKey {
    let (service, scope, name) = (head.service.clone(), head.scope.clone(), head.code.clone());
    TrackerKey { kind: TrackerKind::Guard.into(), service, scope, name }
}
