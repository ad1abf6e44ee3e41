//! One tier C error that has become far more frequent than usual.

use faultgate_proto::v1::{Category, EndReason, Tier};

use super::{
    DAY, Model, SECOND, Time,
    conditions::{Key, Kind},
};

const SURGE_FAILURES: f64 = 100.0;
const TIMES_USUAL: f64 = 10.0;
const PERIOD: Time = 30 * SECOND;
const RECENT_PERIODS: usize = 4;
/// The periods that the usual rate remembers. Each period fades those before it by one part in this many.
const MEMORY: f64 = (DAY / PERIOD) as f64;
/// A young error is taken to have been absent for the rest of this many periods.
const FEWEST_PERIODS: f64 = 20.0;
const FORGET_AFTER: Time = 7 * DAY;

/// How often one error occurs.
#[derive(Default)]
pub(super) struct Rate {
    /// The condition that it opens.
    surge: Key,
    last_failed: Time,
    period_began: Time,
    in_this_period: u64,
    /// The failures in the last four periods, oldest first.
    recent: Vec<u64>,
    /// The periods before those and their failures, both faded.
    earlier_periods: f64,
    earlier_failures: f64,
    /// While its surge lasts, the recent failures that raised it.
    raised_by: Option<u64>,
}

impl Rate {
    fn usual_per_period(&self) -> f64 {
        self.earlier_failures / self.earlier_periods.max(FEWEST_PERIODS)
    }

    /// The failures in four periods that make a surge.
    fn needed(&self) -> f64 {
        SURGE_FAILURES.max(TIMES_USUAL * RECENT_PERIODS as f64 * self.usual_per_period())
    }

    fn learn(&mut self, failures: f64, periods: u64) {
        let fade = (1.0 - 1.0 / MEMORY).powf(periods as f64);
        self.earlier_failures = fade * self.earlier_failures + failures;
        self.earlier_periods = fade * self.earlier_periods + (1.0 - fade) * MEMORY;
    }

    /// Closes the periods that are over. After an empty one, the next begins now.
    fn close_periods(&mut self, now: Time) {
        let over = (now - self.period_began) / PERIOD;
        let with_failures = over.min(RECENT_PERIODS as u64 + 1);
        for _ in 0..with_failures {
            self.recent.push(self.in_this_period);
            self.in_this_period = 0;
            if self.recent.len() > RECENT_PERIODS {
                let mut failures = self.recent.remove(0) as f64;
                // A burst that raised no surge teaches no more than would have raised one.
                if self.raised_by.is_none() {
                    failures = failures.min(self.needed() / RECENT_PERIODS as f64);
                }
                self.learn(failures, 1);
            }
        }
        self.learn(0.0, over - with_failures);
        self.period_began = if over == 1 { self.period_began + PERIOD } else { now };
    }

    /// When its surge is next reviewed, or else when it is forgotten.
    pub(super) fn due_at(&self) -> Time {
        match self.raised_by {
            Some(_) => self.period_began + PERIOD,
            None => self.last_failed + FORGET_AFTER,
        }
    }
}

fn surge_for(error: &Key) -> Key {
    let mut fingerprint = error.code.clone();
    if !error.fingerprint.is_empty() {
        fingerprint = format!("{fingerprint}:{}", error.fingerprint);
    }
    Key {
        service: error.service.clone(),
        environment: error.environment.clone(),
        category: Category::Application,
        code: "ERROR_SURGE".into(),
        fingerprint,
        tier: Tier::C,
        kind: Kind::Surge,
        ..Key::default()
    }
}

impl Model {
    pub(super) fn count_towards_surge(&mut self, error: &Key) {
        let now = self.now;
        let surge = surge_for(error);
        let known = self.rates.extract_if(.., |rate| rate.surge == surge).next();
        let mut rate = known.unwrap_or(Rate {
            surge,
            period_began: now,
            ..Rate::default()
        });
        // A surge is raised by the first failure after its four periods.
        if rate.raised_by.is_none() && now >= rate.period_began + PERIOD {
            rate.close_periods(now);
            self.raise_if_surging(&mut rate);
        }
        rate.in_this_period += 1;
        rate.last_failed = now;
        self.rates.push(rate);
    }

    fn raise_if_surging(&mut self, rate: &mut Rate) {
        let failures: u64 = rate.recent.iter().sum();
        if rate.recent.len() < RECENT_PERIODS || (failures as f64) < SURGE_FAILURES {
            return;
        }
        if (failures as f64) < rate.needed() {
            return self.note("surge: it is under ten times the usual rate");
        }
        if rate
            .recent
            .iter()
            .any(|&failures| (failures as f64) < rate.needed() / 20.0)
        {
            return self.note("surge: one burst is none");
        }
        self.note("surge: it is raised");
        self.open_or_renew(&rate.surge).pages = true;
        rate.raised_by = Some(failures);
        // From here on the usual rate has a whole day's weight, so that the surge is slow to become usual.
        rate.earlier_failures = rate.usual_per_period() * MEMORY;
        rate.earlier_periods = MEMORY;
    }

    pub(super) fn review_surges(&mut self) {
        let now = self.now;
        for mut rate in self
            .rates
            .extract_if(.., |rate| rate.due_at() <= now)
            .collect::<Vec<_>>()
        {
            let Some(raised_by) = rate.raised_by else { continue };
            rate.close_periods(now);
            let last_two: u64 = rate.recent[RECENT_PERIODS - 2..].iter().sum();
            if self.find(&rate.surge).is_some() && last_two as f64 >= rate.needed() / 4.0 {
                self.open_or_renew(&rate.surge);
            } else {
                let has_fallen = last_two < raised_by / 4;
                self.end(
                    &rate.surge,
                    if has_fallen {
                        EndReason::Recovered
                    } else {
                        EndReason::Expired
                    },
                );
                // The next surge needs four periods of its own.
                rate.raised_by = None;
                rate.recent.clear();
            }
            self.rates.push(rate);
        }
    }
}
