//! The runaway guard: advises a pause to a scope that keeps giving up on one code.

use faultgate_proto::{
    journal::{ConditionKind, Timing, Tracker, TrackerKind},
    v1::{Category, EndReason, Failure, Tier},
};

use super::{
    context::Context,
    finding::{Alarm, AlarmClass, Finding, raised_by},
    trackers::Trackers,
};
use crate::{
    engine::{
        admission::{OTHER_CODE, OTHER_SERVICE},
        conditions::Key,
        lookup::ScopePath,
    },
    model::{names::Code, units::Span},
    state::{Row, Table},
};

const PAUSE: AlarmClass = AlarmClass {
    category: Category::System,
    code: Code::stored("RUNAWAY_PAUSED"),
    tier: Tier::C,
    kind: ConditionKind::Pause,
    silent: false,
};

/// Has a tracker for each scope and code that has given up since it last recovered.
#[derive(Debug)]
pub(crate) struct Runaway {
    pub(super) trackers: Trackers,
}

impl Runaway {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        Self {
            trackers: Trackers::new(TrackerKind::Guard, stored, salt),
        }
    }

    /// An operation that failed with `key` gave up.
    pub(crate) fn note_give_up(&mut self, key: &Key<'_>, context: &Context<'_>) -> Option<Finding> {
        let rules = context.rules;
        // What stands for a flood does not say which code gave up.
        if rules.pause_after == 0 || key.code == OTHER_CODE || key.service == OTHER_SERVICE {
            return None;
        }
        let mut guard = self
            .trackers
            .get_or_blank(self.trackers.key(key.service, key.scope, key.code.as_str()));
        // Work that was already under way when the pause began does not lengthen it.
        let is_paused = raised_by(&guard).is_some_and(|pause| context.conditions.get(pause).is_some());
        if !is_paused {
            guard.give_ups = guard.give_ups.saturating_add(1);
        }
        guard.due = context.now + rules.pause_max.0 + rules.tier_c_quiet.0;
        self.trackers.keep(guard.clone(), context);
        if guard.give_ups < rules.pause_after {
            return None;
        }

        // If the rate limit refuses the pause, the next give-up tries again.
        let pause = rules
            .pause_first
            .0
            .saturating_mul(1 << guard.pauses.min(32))
            .min(rules.pause_max.0);
        let message = format!(
            "Gave up on {} {} times in a row. Pause for {}.",
            key.code,
            guard.give_ups,
            Span(pause)
        );
        Some(Finding::Raise(Box::new(Alarm {
            about: guard.key(),
            class: PAUSE,
            sample: Failure {
                message,
                ..Failure::default()
            },
            timing: Timing {
                reset_at: context.now + pause,
                ..Timing::default()
            },
            replaces: None,
            tracker: Tracker {
                give_ups: 0,
                pauses: guard.pauses.saturating_add(1),
                ..guard
            },
        })))
    }

    /// A failure with `key` recovered, so its scope starts afresh.
    pub(crate) fn note_recovery(&mut self, key: &Key<'_>) -> Option<Finding> {
        let guard = self
            .trackers
            .forget(&self.trackers.key(key.service, key.scope, key.code.as_str()))?;
        raised_by(&guard).map(|pause| Finding::End(pause, EndReason::Recovered))
    }

    pub(super) fn forget_within(
        &mut self,
        service: &str,
        scope: &ScopePath,
        code: Option<Code<&str>>,
        reason: EndReason,
    ) -> Vec<Finding> {
        let guards = self.trackers.forget_within(service, scope, code);
        guards
            .iter()
            .filter_map(raised_by)
            .map(|pause| Finding::End(pause, reason))
            .collect()
    }
}
