//! Records one lane's metrics.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use faultgate_core::model::tally::{Counter, Ending, Step, Tally};
use faultgate_proto::Named;
use faultgate_proto::v1::{Category, GapReason, NoticeKind, Tier, TroubleKind};
use metrics::{Gauge, Histogram};
use parking_lot::Mutex;

use super::caps::{Caps, OTHER};
use super::recovery::Window;
use super::table::{self, Metric};

/// The terms of the recovery rate.
const RATED: [Ending; 3] = [Ending::Recovered, Ending::GaveUp, Ending::Abandoned];
const STEPS: [(Step, &str); 3] = [
    (Step::Suggested, "suggested"),
    (Step::Applied, "applied"),
    (Step::Resolved, "resolved"),
];
/// The labels whose values are a producer's own words.
const FREE_TEXT: [&str; 4] = ["code", "component", "fallback", "unit"];
/// Lets ten tenths make a whole.
const ROUNDING_SLACK: f64 = 1e-9;

/// The metrics of one lane. Clones share their series; without a recorder, nothing is recorded.
#[derive(Clone)]
pub(crate) struct LaneMetrics(Arc<Mutex<Series>>);

impl LaneMetrics {
    /// Registers the gateway's own series for `lane`, at zero.
    pub(crate) fn new(lane: &str) -> Self {
        let mut series = Series {
            lane: lane.into(),
            ..Series::default()
        };
        for metric in [
            table::FRAMES,
            table::JOURNAL_BYTES,
            table::CHECKPOINTS,
            table::UNTRACKED,
            table::REFUSED_RECORDS,
        ] {
            series.add(metric, &[], 0.0);
        }
        for metric in [
            table::INPUT_LAG,
            table::OWNER,
            table::BUS_CONNECTED,
            table::SUBSCRIBERS,
            table::STATE_BYTES,
        ] {
            series.set(metric, &[], 0.0);
        }
        for reason in [GapReason::InputEvicted, GapReason::InputReset] {
            series.add(table::INPUT_LOST, &[&reason.name()], 0.0);
        }
        for reason in [GapReason::CursorExpired, GapReason::JournalReset] {
            series.add(table::SUBSCRIBER_RESETS, &[&reason.name()], 0.0);
        }
        NoticeKind::all().for_each(|kind| series.add(table::NOTICES, &[&kind.name()], 0.0));
        Tier::all().for_each(|tier| series.add(table::EVICTIONS, &[tier_label(tier)], 0.0));
        TroubleKind::all().for_each(|kind| series.set(table::TROUBLE, &[&kind.name()], 0.0));
        Self(Arc::new(Mutex::new(series)))
    }

    /// Counts a stored frame's tally. An empty one still ages the recovery ratio.
    pub(crate) fn record(&self, tally: &Tally, now_ms: u64) {
        let mut series = self.0.lock();
        for (counter, &amount) in &tally.counts {
            if amount.is_finite() && amount >= 0.0 {
                series.count(counter, amount, now_ms);
            }
        }
        for (service, category, took_ms) in &tally.recoveries {
            series.recovered(service, *category, *took_ms);
        }
        series.ratios.retain(|_, (gauge, window)| {
            let ratio = window.ratio(now_ms);
            gauge.set(ratio);
            !ratio.is_nan()
        });
    }

    /// Sets how many conditions stand for each service and tier. Those left out go to zero.
    pub(crate) fn standing<'a>(&self, counts: impl Iterator<Item = (&'a str, Tier, usize)>) {
        let mut series = self.0.lock();
        // This runs for every frame, and a flood has far more services than labels. So only the sums get strings.
        let mut sums = BTreeMap::<_, usize>::new();
        for (service, tier, count) in counts {
            *sums.entry((series.caps.producer(service), tier)).or_default() += count;
        }
        let labelled = |((producer, tier), count)| (series.values(&[producer, tier_label(tier)]), count);
        let mut totals: HashMap<_, _> = sums.into_iter().map(labelled).collect();
        for (values, gauge) in &series.conditions {
            gauge.set(totals.remove(values).unwrap_or(0) as f64);
        }
        for (values, count) in totals {
            let gauge = table::CONDITIONS.gauge(&values);
            gauge.set(count as f64);
            series.conditions.insert(values, gauge);
        }
    }

    /// Says whether this replica owns the lane. One that does not stops reporting what only the owner
    /// knows, so that a sum over replicas stays true.
    pub(crate) fn owner(&self, owner: bool) {
        let mut series = self.0.lock();
        series.set(table::OWNER, &[], owner.into());
        if !owner {
            series.set(table::INPUT_LAG, &[], 0.0);
            series.set(table::STATE_BYTES, &[], 0.0);
            series.conditions.values().for_each(|gauge| gauge.set(0.0));
            series.ratios.drain().for_each(|(_, (gauge, _))| gauge.set(f64::NAN));
        }
    }

    /// Counts a frame written to the journal.
    pub(crate) fn frame(&self, bytes: usize) {
        let mut series = self.0.lock();
        series.add(table::FRAMES, &[], 1.0);
        series.add(table::JOURNAL_BYTES, &[], bytes as f64);
    }

    /// Counts a checkpoint written to the journal.
    pub(crate) fn checkpoint(&self) {
        self.0.lock().add(table::CHECKPOINTS, &[], 1.0);
    }

    /// Sets how many input messages wait to be read.
    pub(crate) fn input_lag(&self, messages: u64) {
        self.0.lock().set(table::INPUT_LAG, &[], messages as f64);
    }

    /// Sets the size of the lane's state.
    pub(crate) fn state_bytes(&self, bytes: usize) {
        self.0.lock().set(table::STATE_BYTES, &[], bytes as f64);
    }

    /// Says whether the bus can be reached.
    pub(crate) fn bus_connected(&self, connected: bool) {
        self.0.lock().set(table::BUS_CONNECTED, &[], connected.into());
    }

    /// Sets how many subscribers are connected.
    pub(crate) fn subscribers(&self, count: usize) {
        self.0.lock().set(table::SUBSCRIBERS, &[], count as f64);
    }

    /// Counts a subscriber that had to start again from a snapshot.
    pub(crate) fn reset(&self, reason: GapReason) {
        self.0.lock().add(table::SUBSCRIBER_RESETS, &[&reason.name()], 1.0);
    }

    /// Says whether the gateway has this kind of trouble.
    pub(crate) fn trouble(&self, kind: TroubleKind, present: bool) {
        self.0.lock().set(table::TROUBLE, &[&kind.name()], present.into());
    }
}

/// A series' label values, the lane first.
type Values = Vec<String>;

#[derive(Default)]
struct Series {
    lane: String,
    caps: Caps,
    /// Counters hold whole numbers, so each has a fraction that waits for the next amount.
    counters: HashMap<(&'static str, Values), (metrics::Counter, f64)>,
    gauges: HashMap<(&'static str, Values), Gauge>,
    conditions: HashMap<Values, Gauge>,
    ratios: HashMap<Values, (Gauge, Window)>,
    recoveries: HashMap<Values, Histogram>,
}

impl Series {
    fn count(&mut self, counter: &Counter, amount: f64, now_ms: u64) {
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
            Counter::Outcomes {
                service,
                category,
                tier,
                outcome,
            } => {
                let (producer, category, tier) = (self.caps.producer(service), &category.name(), tier_label(*tier));
                // A query that divides by the sum of the three finds nothing while one is missing.
                for term in RATED {
                    self.add(table::OUTCOMES, &[producer, category, tier, outcome_label(term)], 0.0);
                }
                self.add(
                    table::OUTCOMES,
                    &[producer, category, tier, outcome_label(*outcome)],
                    amount,
                );
                if RATED.contains(outcome) {
                    let entry = self.ratios.entry(self.values(&[producer, category]));
                    let (_, window) =
                        entry.or_insert_with_key(|values| (table::RECOVERY_RATIO.gauge(values), Window::default()));
                    window.add(now_ms, *outcome == Ending::Recovered, amount);
                }
            }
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
            Counter::Untracked => self.add(table::UNTRACKED, &[], amount),
            Counter::InputLost { reason } => self.add(table::INPUT_LOST, &[&reason.name()], amount),
        }
    }

    fn recovered(&mut self, service: &str, category: Category, took_ms: u64) {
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
        if !self.counters.contains_key(&(metric.name, self.values(&labels))) && !self.caps.admit(metric, producer) {
            let named = labels.iter_mut().zip(metric.labels.iter().skip(1));
            named
                .filter(|(_, name)| FREE_TEXT.contains(name))
                .for_each(|(value, _)| *value = OTHER);
        }
        self.add(metric, &labels, amount);
    }

    fn add(&mut self, metric: &Metric, labels: &[&str], amount: f64) {
        let entry = self.counters.entry((metric.name, self.values(labels)));
        let (counter, fraction) = entry.or_insert_with_key(|(_, values)| (metric.counter(values), 0.0));
        let whole = (*fraction + amount + ROUNDING_SLACK).floor();
        *fraction = *fraction + amount - whole;
        counter.increment(whole as u64);
    }

    fn set(&mut self, metric: &Metric, labels: &[&str], value: f64) {
        let entry = self.gauges.entry((metric.name, self.values(labels)));
        entry.or_insert_with_key(|(_, values)| metric.gauge(values)).set(value);
    }

    fn values(&self, labels: &[&str]) -> Values {
        [self.lane.as_str()]
            .iter()
            .chain(labels)
            .map(|&value| value.into())
            .collect()
    }
}

fn tier_label(tier: Tier) -> &'static str {
    tier.as_str_name().trim_start_matches("TIER_")
}

fn outcome_label(ending: Ending) -> &'static str {
    match ending {
        Ending::Recovered => "recovered",
        Ending::GaveUp => "gave_up",
        Ending::Abandoned => "abandoned",
        Ending::Interrupted => "interrupted",
        Ending::Reconnected => "reconnected",
        Ending::Closed => "closed",
    }
}
