//! The runaway guard.

use faultgate_proto::v1::{Category, EndReason, Tier};

use super::{
    DAY, HOUR, MINUTE, Model, Time,
    conditions::{Key, Kind},
    scopes::is_within,
};

const PAUSE_AFTER: u32 = 3;
const FIRST_PAUSE: Time = 5 * MINUTE;
const LONGEST_PAUSE: Time = 8 * HOUR;

/// The give-ups of one code in one scope.
pub(super) struct Guard {
    /// The condition that it opens. Its fingerprint is the code.
    pub pause: Key,
    give_ups: u32,
    next_pause: Time,
    pub forgotten_at: Time,
}

fn pause_for(failed: &Key) -> Key {
    Key {
        service: failed.service.clone(),
        scope: failed.scope.clone(),
        category: Category::System,
        code: "RUNAWAY_PAUSED".into(),
        fingerprint: failed.code.clone(),
        tier: Tier::C,
        kind: Kind::Pause,
        silent: false,
    }
}

impl Model {
    /// Three give-ups in a row pause the scope, and each further pause is twice as long.
    pub(super) fn count_give_up(&mut self, failed: &Key) {
        let pause = pause_for(failed);
        let known = self.guards.extract_if(.., |guard| guard.pause == pause).next();
        let fresh = Guard {
            pause: pause.clone(),
            give_ups: 0,
            next_pause: FIRST_PAUSE,
            forgotten_at: 0,
        };
        let mut guard = known.unwrap_or(fresh);

        if self.find(&pause).is_some() {
            self.note("guard: a give-up during a pause is not counted");
        } else {
            guard.give_ups += 1;
        }
        if guard.give_ups == PAUSE_AFTER {
            self.note(if guard.next_pause == FIRST_PAUSE {
                "guard: a first pause"
            } else {
                "guard: a longer pause"
            });
            self.open_or_renew(&pause).reset_at = Some(self.now + guard.next_pause);
            guard.give_ups = 0;
            guard.next_pause = LONGEST_PAUSE.min(2 * guard.next_pause);
        }
        guard.forgotten_at = self.now + LONGEST_PAUSE + DAY;
        self.guards.push(guard);
    }

    /// A recovery of the code ends the pause, and resets both the count and the length.
    pub(super) fn reset_guard_of(&mut self, recovered: &Key) {
        let pause = pause_for(recovered);
        self.guards.retain(|guard| guard.pause != pause);
        self.end(&pause, EndReason::Recovered);
    }

    /// So does a recovery of the whole scope, for one code or for all, even if no condition is left to end.
    pub(super) fn reset_guards_within(&mut self, service: &str, scope: &str, code: &str) {
        let is_reset = |guard: &mut Guard| {
            let pause = &guard.pause;
            pause.service == service && is_within(&pause.scope, scope) && (code.is_empty() || pause.fingerprint == code)
        };
        for guard in self.guards.extract_if(.., is_reset).collect::<Vec<_>>() {
            self.end(&guard.pause, EndReason::Recovered);
        }
    }
}
