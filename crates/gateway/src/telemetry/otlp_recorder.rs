//! A `metrics` recorder that feeds OpenTelemetry instruments.
//!
//! The published bridges need an older `metrics`, whose global recorder would see nothing of ours.
//! Counters and gauges live in atomics that the exporter's thread reads; histogram samples are forwarded.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use opentelemetry::KeyValue;
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use parking_lot::Mutex;

use super::table::{self, Kind};

/// The series of one counter or gauge. A gauge's atomic holds the bits of an `f64`.
type Cells = Arc<Mutex<HashMap<Vec<KeyValue>, Arc<AtomicU64>>>>;

#[derive(Default)]
pub(super) struct OtlpRecorder {
    cells: HashMap<&'static str, Cells>,
    histograms: HashMap<&'static str, opentelemetry::metrics::Histogram<f64>>,
}

impl OtlpRecorder {
    /// Makes an instrument for each metric in the table.
    pub(super) fn new(provider: &SdkMeterProvider) -> Self {
        let meter = provider.meter("faultgate");
        let mut recorder = Self::default();
        for metric in table::ALL {
            match metric.kind {
                Kind::Counter => {
                    let cells = recorder.cells.entry(metric.name).or_default().clone();
                    let counter = meter.u64_observable_counter(metric.name).with_description(metric.help);
                    let observed = counter.with_callback(move |observer| {
                        for (attributes, cell) in cells.lock().iter() {
                            observer.observe(cell.load(Ordering::Relaxed), attributes);
                        }
                    });
                    observed.build();
                }
                Kind::Gauge => {
                    let cells = recorder.cells.entry(metric.name).or_default().clone();
                    let gauge = meter.f64_observable_gauge(metric.name).with_description(metric.help);
                    let observed = gauge.with_callback(move |observer| {
                        for (attributes, cell) in cells.lock().iter() {
                            let value = f64::from_bits(cell.load(Ordering::Relaxed));
                            if !value.is_nan() {
                                observer.observe(value, attributes);
                            }
                        }
                    });
                    observed.build();
                }
                Kind::Histogram => {
                    let histogram = meter
                        .f64_histogram(metric.name)
                        .with_description(metric.help)
                        .with_unit("s");
                    let histogram = histogram.with_boundaries(table::BUCKETS_SECONDS.to_vec()).build();
                    recorder.histograms.insert(metric.name, histogram);
                }
            }
        }
        recorder
    }

    fn cell(&self, key: &Key, initial: u64) -> Option<Arc<AtomicU64>> {
        let mut cells = self.cells.get(key.name())?.lock();
        Some(
            cells
                .entry(attributes(key))
                .or_insert_with(|| Arc::new(initial.into()))
                .clone(),
        )
    }
}

// Descriptions come from the table.
impl Recorder for OtlpRecorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        self.cell(key, 0)
            .map_or(Counter::noop(), |cell| Counter::from_arc(cell))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        self.cell(key, f64::NAN.to_bits())
            .map_or(Gauge::noop(), |cell| Gauge::from_arc(cell))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.histograms.get(key.name()).map_or(Histogram::noop(), |histogram| {
            Histogram::from_arc(Arc::new(Samples {
                histogram: histogram.clone(),
                attributes: attributes(key),
            }))
        })
    }
}

struct Samples {
    histogram: opentelemetry::metrics::Histogram<f64>,
    attributes: Vec<KeyValue>,
}

impl HistogramFn for Samples {
    fn record(&self, value: f64) {
        self.histogram.record(value, &self.attributes);
    }
}

fn attributes(key: &Key) -> Vec<KeyValue> {
    key.labels()
        .map(|label| KeyValue::new(label.key().to_owned(), label.value().to_owned()))
        .collect()
}
