//! Notices one tier C error that has become far more frequent than usual, as after a bad deploy.
//!
//! An error is a service, environment, code and fingerprint, in any scope. Its surge ends as recovered if the rate
//! fell, and as expired if the rate became usual.

use faultgate_proto::{
    journal::{ConditionKind, ErrorRate, Frame, Timing, TrackerKey},
    v1::{Category, EndReason, Failure, Tier},
};

use super::{
    context::Context,
    finding::{Alarm, AlarmClass, Finding, Memory},
    rate,
    watched::{Watched, key_of},
};
use crate::{
    Millis,
    engine::conditions::Key,
    model::{
        names::{Code, ConditionNumber},
        settings::Rules,
        text,
    },
    state::Table,
    triage::Evidence,
};

/// An error that has not occurred for this long is forgotten, and so is new again.
const FORGET_AFTER: Millis = 7 * 86_400_000;
const SURGE: AlarmClass = AlarmClass {
    category: Category::Application,
    code: Code::stored("ERROR_SURGE"),
    tier: Tier::C,
    kind: ConditionKind::Surge,
    silent: false,
};

#[derive(Debug)]
pub(crate) struct Surges {
    watched: Watched<ErrorRate>,
    salt: u64,
}

/// What is known of an error whose rate is not being watched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unwatched {
    /// Its usual rate is zero.
    New,
    /// It occurred before this lane watched any rates, so its usual rate has to be learnt.
    FromBeforeAnUpgrade,
    /// It is part of a flood of distinct errors, which are not worth a row each.
    InAFlood,
}

/// Whether a failure is part of a surge.
#[derive(Debug, PartialEq)]
pub(crate) enum Surging {
    No,
    /// It has made one, which this finding raises.
    FromNow(Finding),
    Still(ConditionNumber),
}

impl Surges {
    pub(super) fn new(stored: Table<ErrorRate>, salt: u64, rules: &Rules) -> Self {
        Self {
            watched: Watched::new(stored, |rate| due(rate, rules)),
            salt,
        }
    }

    /// How long after an upgrade an older error still learns its usual rate first. By then its absence is known too.
    pub(crate) fn learning_time(rules: &Rules) -> Millis {
        rate::period(rules) * rate::MEMORY as u64
    }

    /// Takes a tier C failure that is not the users' own doing.
    pub(crate) fn note_failure(
        &mut self,
        key: &Key<'_>,
        evidence: &Evidence<'_>,
        unwatched: impl FnOnce() -> Unwatched,
        context: &Context<'_>,
    ) -> Surging {
        let Context { now, rules, .. } = *context;
        let id = self.id_of(key);
        let Some(rate) = self.watched.table.get_mut(&id) else {
            self.watch(id, unwatched(), context);
            return Surging::No;
        };
        // While a surge stands, its timer closes the periods.
        let has_new_period = rate.condition == 0 && rate::advance(rate, now, rules);
        rate.current += 1;
        rate.last_failed = now;
        if rate.condition != 0 {
            Surging::Still(ConditionNumber(rate.condition))
        } else if has_new_period && rate::is_surging(rate, rules) {
            Surging::FromNow(alarm(key, evidence, rate, rules))
        } else {
            Surging::No
        }
    }

    /// The surge that was just raised for `key`, and the start and the failures of each period that led up to it.
    pub(crate) fn lead_up(&self, key: &Key<'_>, rules: &Rules) -> Option<(ConditionNumber, Vec<(Millis, u64)>)> {
        let rate = self.watched.table.get(&self.id_of(key))?;
        let starts = (1..).map(|back| rate.period_started.saturating_sub(back * rate::period(rules)));
        let periods = starts.zip(rate.recent.iter().rev().copied());
        (rate.condition != 0).then(|| (ConditionNumber(rate.condition), periods.collect()))
    }

    pub(super) fn note_raised(&mut self, id: u64, surge: ConditionNumber, rules: &Rules) {
        if let Some(rate) = self.watched.table.get_mut(&id) {
            rate.condition = surge.0;
            rate.surge_failures = rate::recent_failures(rate);
            rate::slow_down_learning(rate);
            self.watched.timers.set(id, due(rate, rules));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.watched.table.bytes()
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.watched.timers.next()
    }

    pub(super) fn on_due(&mut self, context: &Context<'_>) -> Option<Finding> {
        let Context { now, rules, .. } = *context;
        let id = self.watched.timers.pop(now)?;
        let rate = self.watched.table.get_mut(&id)?;
        let finding = (rate.condition != 0).then(|| review(rate, context)).flatten();
        match due(rate, rules) {
            due if due > now => self.watched.timers.set(id, due),
            _ => _ = self.watched.forget(id),
        }
        finding
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.watched.table.write_all(&mut checkpoint.error_rates);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.watched
            .table
            .write_changes(&mut frame.error_rates, &mut frame.dropped_error_rates);
    }

    fn id_of(&self, key: &Key<'_>) -> u64 {
        key_of(
            [key.service, key.environment, key.code.as_str(), key.fingerprint],
            self.salt,
        )
    }

    fn watch(&mut self, id: u64, known: Unwatched, context: &Context<'_>) {
        if known == Unwatched::InAFlood {
            return;
        }
        let rate = ErrorRate {
            key: id,
            last_failed: context.now,
            period_started: context.now,
            current: 1,
            learning: known == Unwatched::FromBeforeAnUpgrade,
            ..ErrorRate::default()
        };
        // Forgetting a frequent error would make it look new, so the rare ones go first.
        let failures = |rate: &ErrorRate| rate.earlier_failures as u64 + rate::recent_failures(rate) + rate.current;
        let worth = |rate: &ErrorRate| (rate.condition != 0, failures(rate), rate.last_failed);
        self.watched
            .add(rate, context.now + FORGET_AFTER, context.room.watched, worth);
    }
}

fn due(rate: &ErrorRate, rules: &Rules) -> Millis {
    if rate.condition == 0 {
        rate.last_failed + FORGET_AFTER
    } else {
        rate.period_started + rate::period(rules)
    }
}

/// At the end of each period of a surge: it goes on while its last two periods have half the rate that would raise it.
fn review(rate: &mut ErrorRate, context: &Context<'_>) -> Option<Finding> {
    let surge = ConditionNumber(rate.condition);
    rate::advance(rate, context.now, context.rules);
    let last_two: u64 = rate.recent.iter().rev().take(2).sum();
    let is_dismissed = context.conditions.get(surge).is_none();
    let is_on = context.rules.surge_failures > 0;
    if is_on && !is_dismissed && last_two as f64 >= rate::threshold(rate, context.rules) / 4.0 {
        return Some(Finding::Renew(surge, Timing::default()));
    }
    // The next surge has to last for all of `notify_after` again.
    rate.condition = 0;
    rate.recent.clear();
    let has_fallen = last_two < rate.surge_failures / 4;
    let reason = if has_fallen {
        EndReason::Recovered
    } else {
        EndReason::Expired
    };
    (!is_dismissed).then_some(Finding::End(surge, reason))
}

fn alarm(key: &Key<'_>, evidence: &Evidence<'_>, rate: &ErrorRate, rules: &Rules) -> Finding {
    let error = match (evidence.error_type, evidence.message) {
        (error_type, message) if message.contains(error_type) => message.to_owned(),
        (error_type, message) => format!("{error_type}: {message}"),
    };
    let failures = rate::recent_failures(rate);
    let usual = rate::usual_failures(rate);
    let message = format!(
        "{failures} failures of {} in {}, where {usual:.0} are usual. {error}",
        key.code, rules.notify_after
    );
    let fingerprint = format!("{}:{}", key.code, key.fingerprint);
    let sample = Failure {
        message: message.trim_end().into(),
        error_type: evidence.error_type.into(),
        detail: evidence.detail.into(),
        ..Failure::default()
    };
    Finding::Raise(Box::new(Alarm {
        about: TrackerKey {
            service: key.service.into(),
            name: text::name(fingerprint.trim_end_matches(':')).into(),
            ..TrackerKey::default()
        },
        environment: key.environment.into(),
        dependency: String::new(),
        class: SURGE,
        sample,
        timing: Timing::default(),
        replaces: None,
        memory: Memory::ErrorRate(rate.key),
    }))
}
