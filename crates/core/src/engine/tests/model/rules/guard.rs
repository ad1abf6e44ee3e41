//! The runaway guard.

use faultgate_proto::v1::{Category, EndReason, Tier};

use super::{
    DAY, HOUR, MINUTE, Model, SECOND, Time,
    conditions::{Key, Kind},
};

const PAUSE_AFTER: u32 = 3;
const FIRST_PAUSE: Time = 5 * MINUTE;
const LONGEST_PAUSE: Time = 8 * HOUR;
/// An operation that first failed within this time of the last counted give-up was part of the same mishap.
const FRESH_WORK_AFTER: Time = SECOND;

/// The give-ups of one code, dependency and environment in one scope.
#[derive(Default)]
pub(super) struct Guard {
    /// The condition that it opens. Its fingerprint is the code.
    pub pause: Key,
    give_ups: u32,
    last_counted: Option<Time>,
    last_pause: Option<Time>,
    pub forgotten_at: Time,
}

fn pause_for(failed: &Key) -> Key {
    Key {
        category: Category::System,
        code: "RUNAWAY_PAUSED".into(),
        fingerprint: failed.code.clone(),
        tier: Tier::C,
        kind: Kind::Pause,
        silent: false,
        ..failed.clone()
    }
}

impl Model {
    /// Three give-ups in a row pause the scope, and each further pause is twice as long.
    pub(super) fn count_give_up(&mut self, failed: &Key, first_failed: Time) {
        if failed.is_the_users_doing() {
            return self.note("guard: the users' doing is not counted");
        }
        let pause = pause_for(failed);
        let known = self.guards.extract_if(.., |guard| guard.pause == pause).next();
        let mut guard = known.unwrap_or(Guard {
            pause: pause.clone(),
            ..Guard::default()
        });

        if self.find(&pause).is_some() {
            self.note("guard: a give-up during a pause is not counted");
        } else if guard
            .last_counted
            .is_some_and(|last| first_failed < last + FRESH_WORK_AFTER)
        {
            self.note("guard: concurrent give-ups count as one");
        } else {
            guard.give_ups += 1;
            guard.last_counted = Some(self.now);
        }
        if guard.give_ups == PAUSE_AFTER {
            let (rule, length) = match guard.last_pause {
                None => ("guard: a first pause", FIRST_PAUSE),
                Some(last) => ("guard: a longer pause", LONGEST_PAUSE.min(2 * last)),
            };
            self.note(rule);
            self.open_or_renew(&pause).waits.reset_at = Some(self.now + length);
            guard.give_ups = 0;
            guard.last_pause = Some(length);
        }
        guard.forgotten_at = self.now + LONGEST_PAUSE + DAY;
        self.guards.push(guard);
    }

    /// Work that failed in the condition `key` got done, by a retry or by a fallback.
    pub(super) fn reset_guard_of(&mut self, key: &Key) {
        let own = pause_for(key);
        self.reset_guards_where("guard: work that got done resets it", |pause| *pause == own);
    }

    /// A success ends the pause, and starts both the count and the doubling again.
    pub(super) fn reset_guards_where(&mut self, rule: &'static str, test: impl Fn(&Key) -> bool) {
        for guard in self
            .guards
            .extract_if(.., |guard| test(&guard.pause))
            .collect::<Vec<_>>()
        {
            self.note(rule);
            self.end(&guard.pause, EndReason::Recovered);
        }
    }
}
