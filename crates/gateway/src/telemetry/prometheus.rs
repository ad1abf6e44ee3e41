//! The Prometheus recorder, and the text that `/metrics` serves.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Label, Metadata, Recorder, SharedString, Unit};
use metrics_exporter_prometheus::formatting::sanitize_label_value;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle, PrometheusRecorder};
use parking_lot::Mutex;

use super::error::TelemetryError;
use super::table::{self, Kind};
use super::zero_first::{Unseen, ZeroFirst};

/// The exporter's recorder, with label values kept exact and a note of when each series began.
pub(super) struct Prometheus {
    inner: PrometheusRecorder,
    zero_first: Arc<Mutex<ZeroFirst>>,
}

impl Prometheus {
    pub(super) fn new() -> Result<Self, TelemetryError> {
        let builder = PrometheusBuilder::new().set_buckets(table::BUCKETS_SECONDS);
        let inner = builder.map_err(TelemetryError::Prometheus)?.build_recorder();
        for metric in table::ALL {
            let name = metric.name.into();
            let help = metric.help.into();
            match metric.kind {
                Kind::Counter => inner.describe_counter(name, None, help),
                Kind::Gauge => inner.describe_gauge(name, None, help),
                Kind::Histogram => inner.describe_histogram(name, None, help),
            }
        }
        Ok(Self {
            inner,
            zero_first: Arc::default(),
        })
    }

    pub(super) fn exposition(&self) -> Exposition {
        Exposition {
            handle: self.inner.handle(),
            zero_first: self.zero_first.clone(),
        }
    }

    fn register_cumulative<T>(&self, key: &Key, register: impl FnOnce(&Key) -> T) -> T {
        let key = escaped(key);
        let labels = key
            .labels()
            .map(|label| format!("{}=\"{}\"", label.key(), sanitize_label_value(label.value())));
        let series = format!("{}{{{}}}", key.name(), labels.collect::<Vec<_>>().join(","));
        // Held throughout, so that a series born before a scrape began is in that scrape.
        let mut zero_first = self.zero_first.lock();
        zero_first.born(series, Instant::now());
        register(&key)
    }
}

/// The exporter takes a backslash before a quote or another backslash for an escape already made, so
/// `a\b` and `a\\b` would be written alike, and Prometheus would see one series twice.
fn escaped(key: &Key) -> Key {
    let labels = key
        .labels()
        .map(|label| Label::new(label.key().to_owned(), label.value().replace('\\', r"\\")));
    Key::from_parts(key.name().to_owned(), labels.collect::<Vec<_>>())
}

// Descriptions come from the table.
impl Recorder for Prometheus {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        self.register_cumulative(key, |key| self.inner.register_counter(key, metadata))
    }

    fn register_gauge(&self, key: &Key, metadata: &Metadata<'_>) -> Gauge {
        let gauge = self.inner.register_gauge(&escaped(key), metadata);
        // Hidden until it is set: a ratio caught at a default of 0 would read as an outage.
        gauge.set(f64::NAN);
        gauge
    }

    fn register_histogram(&self, key: &Key, metadata: &Metadata<'_>) -> Histogram {
        self.register_cumulative(key, |key| self.inner.register_histogram(key, metadata))
    }
}

/// The reading side of [`Prometheus`].
#[derive(Clone)]
pub(super) struct Exposition {
    handle: PrometheusHandle,
    zero_first: Arc<Mutex<ZeroFirst>>,
}

impl Exposition {
    pub(super) fn run_upkeep(&self) {
        self.handle.run_upkeep();
    }

    pub(super) fn render(&self, scraper: Option<IpAddr>, now: Instant) -> String {
        let unseen = scraper.map_or(Unseen::None, |scraper| self.zero_first.lock().scrape(scraper, now));
        let exported = self.handle.render();
        let mut text = String::with_capacity(exported.len());
        for family in exported.split("\n\n") {
            let (header, mut samples): (Vec<_>, Vec<_>) = family.lines().partition(|line| line.starts_with('#'));
            samples.retain(|line| !line.ends_with(" NaN"));
            if samples.is_empty() {
                continue;
            }
            header.iter().for_each(|line| text.extend([line, "\n"]));
            for (sample, value) in samples.iter().filter_map(|line| line.rsplit_once(' ')) {
                let zero = scraper.is_some() && self.zero_first.lock().is_unseen(&series_of(sample), unseen);
                text.extend([sample, " ", if zero { "0" } else { value }, "\n"]);
            }
            text.push('\n');
        }
        text
    }
}

/// A histogram's buckets, sum and count all belong to one series.
fn series_of(sample: &str) -> String {
    let (name, labels) = sample.split_once('{').unwrap_or((sample, "}"));
    if let (Some(name), Some((labels, _))) = (name.strip_suffix("_bucket"), labels.rsplit_once(",le=\"")) {
        return format!("{name}{{{labels}}}");
    }
    let name = name
        .strip_suffix("_sum")
        .or(name.strip_suffix("_count"))
        .unwrap_or(name);
    format!("{name}{{{labels}")
}
