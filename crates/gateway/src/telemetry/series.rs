//! One lane's series: their labels, kept within the caps, and the handles that record them.

use std::collections::{BTreeMap, HashMap};

use faultgate_core::model::recovery::{RATED_ENDINGS, RecoveryWindow};
use faultgate_core::model::tally::{Counter, Ending, Standing, StandingChanges, Step};
use faultgate_proto::Named;
use faultgate_proto::v1::{Category, Tier};
use metrics::{Gauge, Histogram};

use super::caps::{Caps, OTHER};
use super::table::{self, Metric};

const STEPS: [(Step, &str); 3] = [
    (Step::Suggested, "suggested"),
    (Step::Applied, "applied"),
    (Step::Resolved, "resolved"),
];
/// The labels whose values are a producer's own words.
const FREE_TEXT: [&str; 4] = ["code", "component", "fallback", "unit"];
/// Lets ten tenths make a whole.
const ROUNDING_SLACK: f64 = 1e-9;

/// A series' label values, the lane first.
type Values = Vec<String>;

struct StandingGauges {
    sum: Standing,
    conditions: Gauge,
    notifying: Gauge,
}

impl StandingGauges {
    fn new(values: &[String]) -> Self {
        // Where this gauge has no series, the alert rules take the replica for an earlier release and read the other.
        // So it is made first, and has a zero for whatever stands without paging.
        let notifying = table::NOTIFY_CONDITIONS.gauge(values);
        Self {
            sum: Standing::default(),
            conditions: table::CONDITIONS.gauge(values),
            notifying,
        }
    }

    fn show(&self, standing: Standing) {
        self.notifying.set(standing.notifying as f64);
        self.conditions.set(standing.conditions as f64);
    }
}

#[derive(Default)]
pub(super) struct Series {
    lane: String,
    caps: Caps,
    /// Counters hold whole numbers, so each has a fraction that waits for the next amount.
    counters: HashMap<(&'static str, Values), (metrics::Counter, f64)>,
    gauges: HashMap<(&'static str, Values), Gauge>,
    /// By producer and tier: all that have ever had a condition that stands.
    standing: BTreeMap<(String, Tier), StandingGauges>,
    ratios: HashMap<Values, (Gauge, RecoveryWindow)>,
    recoveries: HashMap<Values, Histogram>,
}

impl Series {
    pub(super) fn new(lane: &str, services_max: usize) -> Self {
        Self {
            lane: lane.into(),
            caps: Caps::new(services_max),
            ..Self::default()
        }
    }

    /// Adds one entry of a frame's tally to the metric that it belongs to.
    pub(super) fn count(&mut self, counter: &Counter, amount: f64, now_ms: u64) {
        match counter {
            Counter::Failures {
                service,
                category,
                code,
                tier,
            } => {
                self.add_capped(
                    table::FAILURES,
                    service,
                    &[&category.name(), code, tier_label(*tier)],
                    amount,
                );
            }
            Counter::Suppressed {
                service,
                category,
                code,
            } => {
                self.add_capped(table::SUPPRESSED, service, &[&category.name(), code], amount);
            }
            Counter::DependencyFailures { service, dependency } => {
                let producer = self.caps.producer(service);
                let dependency = self.caps.dependency(producer, dependency);
                self.add(table::DEPENDENCY_FAILURES, &[producer, dependency], amount);
            }
            Counter::DependencyCalls {
                service,
                dependency,
                ok,
            } => self.count_calls(service, dependency, *ok, amount),
            Counter::Outcomes {
                service,
                category,
                tier,
                outcome,
            } => self.count_outcomes(service, *category, *tier, *outcome, amount, now_ms),
            Counter::Fallbacks {
                service,
                component,
                fallback,
            } => {
                self.add_capped(table::FALLBACKS, service, &[component, fallback], amount);
            }
            Counter::Flawed { service, flaw } => {
                let producer = self.caps.producer(service);
                self.add(table::NORMALIZE_FALLBACKS, &[producer, &flaw.name()], amount);
            }
            Counter::Wasted { service, unit } => self.add_capped(table::WASTED, service, &[unit], amount),
            Counter::Suggestions { service, step } => {
                let producer = self.caps.producer(service);
                for (each, label) in STEPS {
                    self.add(
                        table::SUGGESTIONS,
                        &[producer, label],
                        if each == *step { amount } else { 0.0 },
                    );
                }
            }
            Counter::Notices { kind } => self.add(table::NOTICES, &[&kind.name()], amount),
            Counter::Evictions { tier } => self.add(table::EVICTIONS, &[tier_label(*tier)], amount),
            Counter::Estimated => self.add(table::ESTIMATED, &[], amount),
            Counter::Untracked => self.add(table::UNTRACKED, &[], amount),
            Counter::Duplicates => self.add(table::INPUT_DUPLICATES, &[], amount),
            Counter::InputLost { reason } => self.add(table::INPUT_LOST, &[&reason.name()], amount),
        }
    }

    fn count_calls(&mut self, service: &str, dependency: &str, ok: bool, amount: f64) {
        let producer = self.caps.producer(service);
        let dependency = self.caps.dependency(producer, dependency);
        // Both results get a series, so that a query can divide one by their sum.
        let worked = if ok { amount } else { 0.0 };
        self.add(table::DEPENDENCY_CALLS, &[producer, dependency, "ok"], worked);
        self.add(
            table::DEPENDENCY_CALLS,
            &[producer, dependency, "failed"],
            amount - worked,
        );
    }

    fn count_outcomes(
        &mut self,
        service: &str,
        category: Category,
        tier: Tier,
        ending: Ending,
        amount: f64,
        now_ms: u64,
    ) {
        let producer = self.caps.producer(service);
        let category = &category.name();
        let tier = tier_label(tier);
        // A query that divides by the sum of the rate's terms finds nothing while one is missing.
        for term in RATED_ENDINGS {
            self.add(table::OUTCOMES, &[producer, category, tier, outcome_label(term)], 0.0);
        }
        self.add(
            table::OUTCOMES,
            &[producer, category, tier, outcome_label(ending)],
            amount,
        );

        let entry = self.ratios.entry(self.values(&[producer, category]));
        let (_, window) =
            entry.or_insert_with_key(|values| (table::RECOVERY_RATIO.gauge(values), RecoveryWindow::default()));
        window.add(now_ms, ending, amount);
    }

    /// Brings each recovery ratio up to date. Both exports leave out a gauge that is NaN.
    pub(super) fn age_ratios(&mut self, now_ms: u64) {
        self.ratios.retain(|_, (gauge, window)| {
            window.advance(now_ms);
            let rate = window.rate();
            gauge.set(rate.unwrap_or(f64::NAN));
            rate.is_some()
        });
    }

    pub(super) fn forget_ratios(&mut self) {
        for (_, (gauge, _)) in self.ratios.drain() {
            gauge.set(f64::NAN);
        }
    }

    /// Adds `changes` to the sums of what stands, and shows all sums.
    pub(super) fn change_standing(&mut self, changes: &StandingChanges) {
        for ((service, tier), &change) in changes {
            // A service keeps its label for good, so a condition leaves the same sum that it entered.
            let producer = self.caps.producer(service);
            let values = || [self.lane.as_str(), producer, tier_label(*tier)].map(String::from);
            let gauges = self.standing.entry((producer.into(), *tier));
            gauges.or_insert_with(|| StandingGauges::new(&values())).sum.add(change);
        }
        for gauges in self.standing.values() {
            gauges.show(gauges.sum);
        }
    }

    /// Shows zeros until the next change.
    pub(super) fn hide_standing(&self) {
        for gauges in self.standing.values() {
            gauges.show(Standing::default());
        }
    }

    pub(super) fn forget_standing(&mut self) {
        for gauges in self.standing.values_mut() {
            gauges.sum = Standing::default();
        }
    }

    pub(super) fn recovered(&mut self, service: &str, category: Category, took_ms: u64) {
        let producer = self.caps.producer(service);
        let entry = self.recoveries.entry(self.values(&[producer, &category.name()]));
        entry
            .or_insert_with_key(|values| table::RECOVERY_SECONDS.histogram(values))
            .record(took_ms as f64 / 1000.0);
    }

    /// Adds to a series with free text in its labels; `rest` are those after the producer.
    fn add_capped(&mut self, metric: &Metric, service: &str, rest: &[&str], amount: f64) {
        let producer = self.caps.producer(service);
        let mut labels = [&[producer], rest].concat();
        let is_known = self.counters.contains_key(&(metric.name, self.values(&labels)));
        if !is_known && !self.caps.admit(metric, producer) {
            let names_after_lane = metric.labels.iter().skip(1);
            for (value, name) in labels.iter_mut().zip(names_after_lane) {
                if FREE_TEXT.contains(name) {
                    *value = OTHER;
                }
            }
        }
        self.add(metric, &labels, amount);
    }

    pub(super) fn add(&mut self, metric: &Metric, labels: &[&str], amount: f64) {
        let entry = self.counters.entry((metric.name, self.values(labels)));
        let (counter, fraction) = entry.or_insert_with_key(|(_, values)| (metric.counter(values), 0.0));
        let whole = (*fraction + amount + ROUNDING_SLACK).floor();
        *fraction = *fraction + amount - whole;
        counter.increment(whole as u64);
    }

    pub(super) fn set(&mut self, metric: &Metric, labels: &[&str], value: f64) {
        let entry = self.gauges.entry((metric.name, self.values(labels)));
        entry.or_insert_with_key(|(_, values)| metric.gauge(values)).set(value);
    }

    fn values(&self, labels: &[&str]) -> Values {
        let mut values = vec![self.lane.clone()];
        values.extend(labels.iter().map(|&value| value.to_owned()));
        values
    }
}

pub(super) fn tier_label(tier: Tier) -> &'static str {
    tier.as_str_name().trim_start_matches("TIER_")
}

fn outcome_label(ending: Ending) -> &'static str {
    match ending {
        Ending::Recovered => "recovered",
        Ending::GaveUp => "gave_up",
        Ending::FellBack => "fell_back",
        Ending::Abandoned => "abandoned",
        Ending::Interrupted => "interrupted",
        Ending::Reconnected => "reconnected",
        Ending::Closed => "closed",
    }
}
