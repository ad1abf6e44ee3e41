//! Records one output's metrics.

use metrics::{Counter, Gauge};

use super::table;

/// What became of one request.
#[derive(Clone, Copy)]
pub(crate) enum RequestResult {
    Delivered,
    /// It is tried again.
    Failed,
    /// The receiver rejected the message, which is not tried again.
    Skipped,
}

/// The series of one output on one lane. Dropping it zeroes the gauges, which only the owner may report.
pub(crate) struct OutputMetrics {
    delivered: Counter,
    failed: Counter,
    skipped: Counter,
    failing: Gauge,
    lag: Gauge,
}

impl OutputMetrics {
    pub(crate) fn new(lane: &str, output: &str) -> Self {
        let [delivered, failed, skipped] = ["delivered", "failed", "skipped"]
            .map(|result| table::OUTPUT_REQUESTS.counter(&[lane.into(), output.into(), result.into()]));
        let [failing, lag] =
            [table::OUTPUT_FAILING, table::OUTPUT_LAG].map(|metric| metric.gauge(&[lane.into(), output.into()]));
        delivered.increment(0);
        failed.increment(0);
        skipped.increment(0);
        Self {
            delivered,
            failed,
            skipped,
            failing,
            lag,
        }
    }

    pub(crate) fn request(&self, result: RequestResult) {
        let counter = match result {
            RequestResult::Delivered => &self.delivered,
            RequestResult::Failed => &self.failed,
            RequestResult::Skipped => &self.skipped,
        };
        counter.increment(1);
    }

    pub(crate) fn show(&self, failing: bool, lag_frames: u64) {
        self.failing.set(f64::from(failing));
        self.lag.set(lag_frames as f64);
    }
}

impl Drop for OutputMetrics {
    fn drop(&mut self) {
        self.show(false, 0);
    }
}
