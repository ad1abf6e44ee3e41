//! Notices a component that has stopped beating.
//!
//! When more fall silent at once than the rate limit allows, the rest share one folded condition,
//! which stands until the last of them beats again.

use faultgate_proto::{
    journal::{ConditionKind, Timing, Tracker, TrackerKey, TrackerKind},
    v1::{Category, EndReason, Failure, Heartbeat, Tier},
};

use super::{
    context::Context,
    finding::{Alarm, AlarmClass, Finding, Memory, raised_by},
    trackers::{Trackers, unlabelled},
};
use crate::{
    Millis,
    engine::lookup::{Labels, ScopePath},
    model::{
        names::{Code, ConditionNumber, Scope},
        text,
        units::Span,
    },
    state::{Row, Table},
};

const MISSES: u64 = 3;
const INTERVAL_DEFAULT: Millis = 30_000;
const INTERVAL_MIN: Millis = 100;
/// What producers get, beyond their usual time, to find the bus again after an outage.
const RECONNECT_GRACE: Millis = 5_000;
const SILENCE: AlarmClass = AlarmClass {
    category: Category::System,
    code: Code::stored("PRODUCER_SILENT"),
    tier: Tier::B,
    kind: ConditionKind::Silence,
    silent: false,
};

/// Has a tracker for each component that is beating, and for each silent one in a fold.
#[derive(Debug)]
pub(crate) struct Heartbeats {
    pub(super) trackers: Trackers,
    /// How many silent components each fold stands for.
    silent_in_fold: foldhash::HashMap<ConditionNumber, u32>,
}

impl Heartbeats {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        let trackers = Trackers::new(TrackerKind::Beat, stored, salt, unlabelled);
        let mut silent_in_fold = foldhash::HashMap::default();
        for fold in trackers.all().filter_map(raised_by) {
            *silent_in_fold.entry(fold).or_default() += 1;
        }
        Self {
            trackers,
            silent_in_fold,
        }
    }

    pub(crate) fn beat(&mut self, service: &str, beat: &Heartbeat, context: &Context<'_>) -> Vec<Finding> {
        let key = self.trackers.key(
            service,
            Scope::new(&beat.scope).borrowed(),
            &context.distinct_name(&beat.component),
        );
        // Format 1 stored names unmasked.
        let unmasked = TrackerKey {
            name: text::name(&beat.component).into(),
            ..key.clone()
        };
        self.trackers.rename(&unmasked.name, &key);

        let own_silence = [&key, &unmasked]
            .into_iter()
            .find_map(|key| context.conditions.find(&SILENCE.key(key)));
        let fold = self.trackers.get(&key).and_then(raised_by);
        let emptied_fold = fold.filter(|&fold| self.leave(fold));
        let end = |silence| {
            if beat.stopping {
                Finding::End(silence, EndReason::Closed)
            } else {
                Finding::Recovered(silence)
            }
        };
        let mut findings: Vec<_> = own_silence.into_iter().chain(emptied_fold).map(end).collect();

        if beat.stopping {
            self.trackers.forget(&key);
            return findings;
        }
        let interval = beat
            .interval
            .map(|span| span.millis())
            .filter(|&span| span > 0)
            .unwrap_or(INTERVAL_DEFAULT);
        let interval = interval.max(INTERVAL_MIN);
        let tracker = Tracker {
            key: Some(key),
            due: context.now + MISSES * interval,
            interval,
            ..Tracker::default()
        };
        if !self.trackers.keep(tracker, context) {
            findings.push(Finding::NoRoom);
        }
        findings
    }

    /// Says that input could not be read until `now`, so beats missed before then prove nothing.
    pub(crate) fn excuse_silence(&mut self, now: Millis) {
        for tracker in self.trackers.all().cloned().collect::<Vec<_>>() {
            let due = tracker.due.max(now + RECONNECT_GRACE + MISSES * tracker.interval);
            self.trackers.put(Tracker { due, ..tracker });
        }
    }

    /// A component has missed its beats, or one in a fold has been silent for so long that it is forgotten.
    pub(super) fn on_due(&mut self, tracker: Tracker, context: &Context<'_>) -> Option<Finding> {
        if let Some(fold) = raised_by(&tracker) {
            return self.leave(fold).then_some(Finding::End(fold, EndReason::Expired));
        }
        let mut about = tracker.key();
        about.name = context.distinct_name(&about.name).into_owned();
        let who = if about.name.is_empty() {
            &about.service
        } else {
            &about.name
        };
        let message = format!(
            "{who} missed {MISSES} heartbeats, which were due every {}",
            Span(tracker.interval)
        );
        Some(Finding::Raise(Box::new(Alarm {
            sample: Failure {
                message,
                retryable: Some(true),
                ..Failure::default()
            },
            class: SILENCE,
            timing: Timing::default(),
            replaces: None,
            memory: Memory::Tracker(Tracker {
                key: Some(about.clone()),
                due: context.now + context.rules.tier_c_quiet.0,
                ..tracker
            }),
            about,
            environment: String::new(),
            dependency: String::new(),
        })))
    }

    /// A silence of its own is found by its key, so only a component in a fold is remembered.
    pub(super) fn note_raised(&mut self, tracker: Tracker, context: &Context<'_>) {
        let fold = raised_by(&tracker).filter(|&number| {
            context
                .conditions
                .get(number)
                .is_some_and(|entry| entry.description.folded)
        });
        if let Some(fold) = fold {
            *self.silent_in_fold.entry(fold).or_default() += 1;
            self.trackers.put(tracker);
        }
    }

    pub(super) fn forget_within(&mut self, service: &str, scope: &ScopePath) -> Vec<Finding> {
        let forgotten = self.trackers.forget_within(service, scope, Labels::default());
        let emptied = forgotten.iter().filter_map(raised_by).filter(|&fold| self.leave(fold));
        emptied.map(|fold| Finding::End(fold, EndReason::Closed)).collect()
    }

    /// Takes one component out of a fold, and says whether it was the last.
    fn leave(&mut self, fold: ConditionNumber) -> bool {
        let left = self.silent_in_fold.remove(&fold).unwrap_or(1) - 1;
        if left > 0 {
            self.silent_in_fold.insert(fold, left);
        }
        left == 0
    }
}
