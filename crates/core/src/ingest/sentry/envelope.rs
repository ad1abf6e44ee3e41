//! What comes of reading an envelope: its contents, or a refusal.

use faultgate_proto::v1::{Record, record::Kind};

use super::transaction::OutgoingSpans;
use crate::ingest::limits::RECORDS_MAX;

/// What an envelope holds for us.
#[derive(Debug, Default, PartialEq)]
pub struct Envelope {
    /// As 32 hex digits, or empty if the SDK gave none.
    pub event_id: String,
    /// Its event, if that tells of a failure.
    pub record: Option<Record>,
    /// Its log lines that tell of one.
    pub logs: Vec<Record>,
    /// The items and log lines that tell of no failure.
    pub ignored: u64,
    /// The errors that the SDK says it dropped before sending.
    pub unsent: u64,
    /// Its spans, which may show that a dependency works again.
    pub spans: OutgoingSpans,
}

impl Envelope {
    /// Whether each of its logs says when it was written.
    pub fn has_dated_logs(&self) -> bool {
        let is_dated = |log: &Record| matches!(&log.kind, Some(Kind::Failure(log)) if log.occurred_at.is_some());
        self.logs.iter().all(is_dated)
    }
}

/// Why an envelope is refused. Nothing in it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    /// It breaks the format in this way.
    #[error("the body is not a Sentry envelope: {0}")]
    Malformed(&'static str),
    /// Its event is larger than Sentry itself allows.
    #[error("the event is over the limit of 1 MiB; send fewer breadcrumbs or local variables")]
    TooLarge,
    /// It has more error logs than a message has records.
    #[error("the envelope has over {RECORDS_MAX} error logs; send smaller batches")]
    TooManyLogs,
}
