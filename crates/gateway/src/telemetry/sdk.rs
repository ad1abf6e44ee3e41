//! Records what becomes of the input from SDKs. Each replica counts its own, owner or not.

use metrics::{Counter, Gauge};
use tonic::{Code, Status};

use super::table;

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Otlp,
    Sentry,
}

/// What became of a log record, span, exception or envelope item.
#[derive(Clone, Copy)]
pub(crate) enum Fate {
    Stored,
    Duplicate,
    /// It tells of no failure.
    Ignored,
    /// The buffer had no room, and the SDK will not send it again.
    Overflow,
    /// The bus will never take it.
    Rejected,
    /// The SDK says that it dropped it.
    Unsent,
}

// In the order of the enums.
const PROTOCOLS: [&str; 2] = ["otlp", "sentry"];
const FATES: [&str; 6] = ["stored", "duplicate", "ignored", "overflow", "rejected", "unsent"];
const REASONS: [(Code, &str); 4] = [
    (Code::InvalidArgument, "malformed"),
    (Code::OutOfRange, "too_large"),
    (Code::PermissionDenied, "denied"),
    (Code::Unavailable, "buffer_full"),
];

pub(crate) struct SdkMetrics {
    items: [[Counter; FATES.len()]; PROTOCOLS.len()],
    refusals: [[(Code, Counter); REASONS.len()]; PROTOCOLS.len()],
    buffered: Gauge,
}

impl SdkMetrics {
    /// Registers every series of `lane`, at zero.
    pub(crate) fn new(lane: &str) -> Self {
        let counter = |metric: &table::Metric, protocol: &str, label: &str| {
            let counter = metric.counter(&[lane, protocol, label].map(String::from));
            counter.increment(0);
            counter
        };
        let refusals = |protocol| REASONS.map(|(code, reason)| (code, counter(table::SDK_REFUSALS, protocol, reason)));
        let metrics = Self {
            items: PROTOCOLS.map(|protocol| FATES.map(|fate| counter(table::SDK_ITEMS, protocol, fate))),
            refusals: PROTOCOLS.map(refusals),
            buffered: table::SDK_BUFFER_BYTES.gauge(&[lane.into()]),
        };
        metrics.buffered(0);
        metrics
    }

    pub(crate) fn count(&self, protocol: Protocol, fate: Fate, items: u64) {
        self.items[protocol as usize][fate as usize].increment(items);
    }

    pub(crate) fn refused(&self, protocol: Protocol, status: &Status) {
        let counters = self.refusals[protocol as usize].iter();
        counters
            .filter(|(code, _)| *code == status.code())
            .for_each(|(_, counter)| counter.increment(1));
    }

    pub(crate) fn buffered(&self, bytes: usize) {
        self.buffered.set(bytes as f64);
    }
}
