//! The runaway guard: advises a pause when work in one scope keeps failing its last attempt with one code.
//! Its state is stored as `TrackerKind::Guard`.

use faultgate_proto::{
    journal::{ConditionKind, Timing, Tracker, TrackerKey, TrackerKind},
    v1::{Category, EndReason, Failure, Tier},
};

use super::{
    context::Context,
    finding::{Alarm, AlarmClass, Finding, Memory, raised_by},
    trackers::Trackers,
};
use crate::{
    Millis,
    engine::{
        admission::{OTHER_CODE, OTHER_SERVICE},
        conditions::{Key, OTHER_DEPENDENCY, calls::Calls},
        lookup::{Label, Labels, ScopePath},
        reach::Reach,
    },
    model::{
        names::{Code, Scope},
        scope,
        units::Span,
    },
    state::{Row, Table},
};

/// Work that began within this time of the last counted give-up was under way with it, and is the same mishap.
const FRESH_WORK_AFTER: Millis = 1000;
/// Joins the parts of a tracker's name. No name has a control character.
const SEPARATOR: char = '\u{1f}';
const PAUSE: AlarmClass = AlarmClass {
    category: Category::System,
    code: Code::stored("RUNAWAY_PAUSED"),
    tier: Tier::C,
    kind: ConditionKind::Pause,
    silent: false,
};

/// Has a tracker for each scope, code, environment and dependency that has given up since its last success.
#[derive(Debug)]
pub(crate) struct Runaway {
    pub(super) trackers: Trackers,
}

impl Runaway {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        Self {
            trackers: Trackers::new(TrackerKind::Guard, stored, salt, labels_of),
        }
    }

    /// An operation gave up that has been failing with `key` since `first_failed`.
    pub(crate) fn note_give_up(
        &mut self,
        key: &Key<'_>,
        first_failed: Millis,
        context: &Context<'_>,
    ) -> Option<Finding> {
        let rules = context.rules;
        // What stands for a flood does not say what was given up on.
        let is_a_flood = key.code == OTHER_CODE || key.service == OTHER_SERVICE || key.dependency == OTHER_DEPENDENCY;
        if rules.pause_after == 0 || is_a_flood || key.is_the_users_doing() {
            return None;
        }
        let mut guard = self.trackers.get_or_blank(self.tracker_key(key));
        // Work that was already under way when the pause began does not lengthen it.
        let is_paused = raised_by(&guard).is_some_and(|pause| context.conditions.get(pause).is_some());
        let is_fresh = guard.ended_at == 0 || first_failed >= guard.ended_at + FRESH_WORK_AFTER;
        if is_fresh && !is_paused {
            guard.give_ups = guard.give_ups.saturating_add(1);
            guard.ended_at = context.now;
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
            about: TrackerKey {
                name: key.code.as_str().into(),
                ..guard.key()
            },
            environment: key.environment.into(),
            dependency: key.dependency.into(),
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
            memory: Memory::Tracker(Tracker {
                give_ups: 0,
                pauses: guard.pauses.saturating_add(1),
                ..guard
            }),
        })))
    }

    /// Work that failed with `key` got done after all, so its scope starts afresh.
    pub(crate) fn note_success(&mut self, key: &Key<'_>) -> Option<Finding> {
        let guard = self.trackers.forget(&self.tracker_key(key))?;
        raised_by(&guard).map(|pause| Finding::End(pause, EndReason::Recovered))
    }

    /// Calls that worked are a success for the guards at and above their scope.
    pub(crate) fn note_calls(&mut self, calls: &Calls<'_>) -> Vec<Finding> {
        if calls.counts.ok == 0 {
            return Vec::new();
        }
        let labels = Labels::of_source("", calls.environment, calls.dependency);
        let mut keys = Vec::new();
        for scope in scope::at_and_above(calls.scope.as_str()) {
            let scope = ScopePath::of(Scope::stored(scope));
            let at_and_below = self.trackers.find(calls.service, &scope, labels);
            let at_scope = at_and_below.take_while(|key| key.scope == scope.scope().as_str());
            keys.extend(at_scope.filter(|key| labels_of(&key.name).source() == labels));
        }
        let guards = keys.iter().filter_map(|key| self.trackers.forget(key));
        guards
            .filter_map(|guard| raised_by(&guard))
            .map(|pause| Finding::End(pause, EndReason::Recovered))
            .collect()
    }

    pub(super) fn forget_within(&mut self, reach: &Reach<'_>, reason: EndReason) -> Vec<Finding> {
        let guards = self.trackers.forget_within(reach.service, &reach.scope, reach.labels);
        guards
            .iter()
            .filter_map(raised_by)
            .map(|pause| Finding::End(pause, reason))
            .collect()
    }

    /// Its name is just the code where there is no more to say, as in format 1.
    fn tracker_key(&self, key: &Key<'_>) -> TrackerKey {
        let name = format!(
            "{}{SEPARATOR}{}{SEPARATOR}{}",
            key.code, key.environment, key.dependency
        );
        self.trackers
            .key(key.service, key.scope, name.trim_end_matches(SEPARATOR))
    }
}

fn labels_of(name: &str) -> Labels {
    let mut parts = name.split(SEPARATOR);
    let [code, environment, dependency] = [(); 3].map(|()| parts.next().unwrap_or(""));
    Labels {
        code: Some(Label::code(Code::stored(code))),
        ..Labels::of_source("", environment, dependency)
    }
}
