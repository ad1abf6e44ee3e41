//! How often one error occurs lately, and how often it usually does.
//!
//! Time is cut into periods of a quarter of `notify_after`. The last four are recent. Those before fade
//! into the usual rate, which therefore never includes the failures that it is compared with.

use faultgate_proto::journal::ErrorRate;

use crate::{Millis, model::settings::Rules};

pub(super) const RECENT_PERIODS: usize = 4;
/// How many periods the usual rate remembers: a day, with the default `notify_after`.
pub(super) const MEMORY: f64 = 2880.0;
/// An error that has been known for fewer periods is taken to have been absent for the rest.
const KNOWN_FOR_MIN: f64 = 20.0;
/// A surge is this many times the usual rate.
const SURGE_FACTOR: f64 = 10.0;

pub(super) fn period(rules: &Rules) -> Millis {
    (rules.notify_after.0 / RECENT_PERIODS as u64).max(1)
}

pub(super) fn recent_failures(rate: &ErrorRate) -> u64 {
    rate.recent.iter().sum()
}

/// The failures that the recent periods would usually have.
pub(super) fn usual_failures(rate: &ErrorRate) -> f64 {
    RECENT_PERIODS as f64 * rate.earlier_failures / rate.earlier_periods.max(KNOWN_FOR_MIN)
}

/// The recent failures that make a surge.
pub(super) fn threshold(rate: &ErrorRate, rules: &Rules) -> f64 {
    (SURGE_FACTOR * usual_failures(rate)).max(rules.surge_failures.into())
}

/// Whether there are enough recent failures, and each recent period has its part of them.
/// One burst is no surge, however large.
pub(super) fn is_surging(rate: &ErrorRate, rules: &Rules) -> bool {
    let threshold = threshold(rate, rules);
    let has_its_part = |&failures: &u64| failures as f64 >= threshold / 20.0;
    rate.recent.len() == RECENT_PERIODS
        && recent_failures(rate) as f64 >= threshold
        && rate.recent.iter().all(has_its_part)
}

/// Makes the usual rate slow to change, so that a surge of a new error takes hours to become usual.
pub(super) fn slow_down_learning(rate: &mut ErrorRate) {
    rate.earlier_failures *= MEMORY / rate.earlier_periods.max(KNOWN_FOR_MIN);
    rate.earlier_periods = MEMORY;
}

/// Closes the periods that are over by `now`, and says whether there were any.
pub(super) fn advance(rate: &mut ErrorRate, now: Millis, rules: &Rules) -> bool {
    let periods_over = now.saturating_sub(rate.period_started) / period(rules);
    if periods_over == 0 {
        return false;
    }
    let closed_singly = periods_over.min(RECENT_PERIODS as u64 + 1);
    for _ in 0..closed_singly {
        close_period(rate, rules);
    }
    learn(rate, 0.0, (periods_over - closed_singly) as f64);
    // After an empty period the next one starts now, so that a surge is timed from its first failure.
    rate.period_started = if periods_over == 1 {
        rate.period_started + period(rules)
    } else {
        now
    };
    true
}

fn close_period(rate: &mut ErrorRate, rules: &Rules) {
    rate.recent.push(std::mem::take(&mut rate.current));
    if rate.learning && rate.recent.len() == RECENT_PERIODS {
        rate.learning = false;
        rate.earlier_periods = KNOWN_FOR_MIN;
        rate.earlier_failures = recent_failures(rate) as f64 * KNOWN_FOR_MIN / RECENT_PERIODS as f64;
    }
    if rate.recent.len() > RECENT_PERIODS {
        let failures = rate.recent.remove(0) as f64;
        // A burst that raised no surge must not hide the real one that follows it.
        let most = if rate.condition == 0 {
            threshold(rate, rules) / RECENT_PERIODS as f64
        } else {
            f64::MAX
        };
        learn(rate, failures.min(most), 1.0);
    }
}

fn learn(rate: &mut ErrorRate, failures: f64, periods: f64) {
    let kept = (1.0 - 1.0 / MEMORY).powf(periods);
    rate.earlier_failures = rate.earlier_failures * kept + failures;
    rate.earlier_periods = rate.earlier_periods * kept + (1.0 - kept) * MEMORY;
}
